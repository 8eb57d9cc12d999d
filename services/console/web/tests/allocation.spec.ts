/** The cluster, node, GPU and pod panels, on each kind of node that the demo simulates. */

import { quantity } from "../src/format";
import {
  expectFigures,
  expectLegends,
  expectRows,
  fixedRange,
  mean,
  panel,
  storedSamples,
  sum,
} from "./support/panels";
import { checkPage, expect, test } from "./support/test";

const MIB = 2 ** 20;
const USED = /^[\d.]+ GiB$/;

test("one whole card and two shares of 0.45 are 1.9 of 3 GPUs", async ({ page }) => {
  const { end, range } = fixedRange();
  const of = (metric: string) => storedSamples(`${metric}{cluster="sim-dune-shared"}`, end);
  await page.goto(`/clusters/sim-dune-shared?${range}`);
  await expectFigures(page, {
    "Total GPU Nodes": "3",
    "Allocated GPUs": "1.9 of 3",
    "Allocated GPU Memory": "60.3 GiB of 95.1 GiB",
    "Used GPU Memory": `${quantity(sum(await of("DCGM_FI_DEV_FB_USED")) * MIB, "bytes")} of 95.1 GiB`,
    "Average GPU Utilization": quantity(mean(await of("DCGM_FI_DEV_GPU_UTIL")), "percent"),
    "Memory Copy Utilization": quantity(mean(await of("DCGM_FI_DEV_MEM_COPY_UTIL")), "percent"),
  });
  // 10 GiB of a 31.7 GiB card that reports 31 is 10.2 GiB. Only `translate` asks for compute.
  await expectRows(page, "GPU Pod Details", [
    [/^ranker-/, "serving", /-000$/, "1", "31.7 GiB", USED, "-"],
    [/^ocr-/, "serving", /-001$/, "0.32", "10.2 GiB", USED, "-"],
    [/^speech-/, "serving", /-001$/, "0.13", "4.09 GiB", USED, "-"],
    [/^translate-/, "serving", /-002$/, "0.45", "14.3 GiB", USED, "30%"],
  ]);
  await checkPage(page, "cluster-shared");

  await page.getByLabel("Node pool").selectOption("v100-shared");
  await expectFigures(page, { "Total GPU Nodes": "2", "Allocated GPUs": "0.9 of 2" });
  await page.reload();
  await expectFigures(page, { "Allocated GPUs": "0.9 of 2" });

  await (await panel(page, "GPU Pod Details")).getByRole("link", { name: /^ocr-/ }).click();
  await expect(page).toHaveURL(new RegExp(`/pods/serving/ocr-.*${range}`));
  const [process] = await storedSamples('DCGM_CUSTOM_PROCESS_MEM_USED{PodName=~"ocr-.*"}', end);
  const used = quantity((process?.value ?? 0) * MIB, "bytes");
  await expectRows(page, "GPU Process Details", [
    ["python3", "-", /^ocr-/, "serving", "-", "-", /-001$/, "GPU 0", used, "-", "-"],
  ]);
  await checkPage(page, "pod");

  await page.goto("/jobs?cluster=sim-dune-shared");
  await expect(page.getByRole("row", { name: "serving/ocr" }).getByRole("cell").last()).toHaveText("0.32");
});

const NODES = [
  ["sim-dune-shared-gpu-000", "Whole cards", "1 of 1", "31.7 GiB of 31.7 GiB", "-"],
  ["sim-dune-shared-gpu-001", "Memory shared", "0.45 of 1", "14.3 GiB of 31.7 GiB", "-"],
  [
    "sim-dune-shared-gpu-002",
    "Memory and compute shared",
    "0.45 of 1",
    "14.3 GiB of 31.7 GiB",
    "30% of 100%",
  ],
  // One 3g.40gb and two 2g.20gb.
  ["sim-dune-sliced-gpu-000", "MIG", "1 of 2", "80 GiB of 160 GiB", "-"],
  // Three of eight slices.
  ["sim-dune-sliced-gpu-001", "Time-sliced", "0.75 of 2", "16.9 GiB of 45 GiB", "-"],
  ["sim-ember-amd-gpu-000", "Whole cards", "8 of 8", "1.5 TiB of 1.5 TiB", "-"],
] as const;

for (const [node, mode, gpus, memory, compute] of NODES) {
  test(`${node} is ${mode.toLowerCase()}, with ${gpus} GPUs allocated`, async ({ page }) => {
    const { end, range } = fixedRange();
    await page.goto(`/clusters/${node.replace(/-gpu-\d+$/, "")}/nodes/${node}?${range}`);
    const used = await storedSamples(
      `{__name__=~"DCGM_FI_DEV_FB_USED|gpu_used_vram", kubernetes_node="${node}", vgpu=~"|0"}`,
      end,
    );
    await expectFigures(page, {
      "GPU Mode": mode,
      "NVIDIA Driver Version": node.includes("amd") ? "6.12.12" : "580.105.08",
      "Allocated GPUs": gpus,
      "Allocated GPU Memory": memory,
      "Used GPU Memory": memory.replace(/.*(?= of)/, quantity(sum(used) * MIB, "bytes")),
      "Allocated Computing Power": compute,
    });
  });
}

test("a card cut by MIG is as busy as its instances, weighted by their size", async ({ page }) => {
  const { end, range } = fixedRange();
  const instances = await storedSamples(
    'DCGM_FI_PROF_GR_ENGINE_ACTIVE{Hostname="sim-dune-sliced-gpu-000", gpu="0"}',
    end,
  );
  const shares = instances.map(({ labels, value }) => ({
    value: value * (labels.GPU_I_PROFILE === "3g.40gb" ? 0.5 : 0.25),
  }));
  await page.goto(`/clusters/sim-dune-sliced/nodes/sim-dune-sliced-gpu-000/gpus/0?${range}`);
  await expectLegends(page, { "GPU Utilization": [`GPU 0 ${quantity(sum(shares), "ratio")}`] });
  const cells = (await panel(page, "Utilization over the Range")).getByRole("cell");
  await expect(cells).toContainText(["GPU 0", "%", "%", "%"]);
  const [least = NaN, , most = NaN] = (await cells.allTextContents()).slice(1).map(parseFloat);
  expect(least - 0.1 <= 100 * sum(shares) && 100 * sum(shares) <= most + 0.1).toBe(true);
});

test("a node's charts end at what its agent sent for each card", async ({ page }) => {
  const [{ end, range }, node] = [fixedRange(), "sim-aurora-serve-gpu-000"];
  const legend = async (metric: string, format: (value: number) => string) =>
    (await storedSamples(`${metric}{node="${node}"}`, end))
      .map(({ labels, value }) => `GPU ${labels.gpu ?? ""} ${format(value)}`)
      .sort();
  await page.goto(`/clusters/sim-aurora-serve/nodes/${node}?${range}`);
  await expectLegends(page, {
    "GPU Utilization": await legend("fleetwatch_gpu_utilization_percent", (value) => `${value}%`),
    "Memory Copy Utilization": await legend("fleetwatch_gpu_memory_activity_percent", (value) => `${value}%`),
    "Memory Used": await legend("fleetwatch_gpu_memory_used_bytes", (value) => quantity(value, "bytes")),
    Temperature: await legend("fleetwatch_gpu_temperature_celsius", (value) => `${value} °C`),
  });
  await checkPage(page, "node");

  await page.getByRole("table", { name: "GPUs" }).getByRole("link", { name: "GPU 6" }).click();
  await expectRows(page, "GPU Memory Details", [
    ["GPU 6", /^GPU-/, "NVIDIA H100 80GB HBM3", "71.3 GiB", "79.6 GiB", "89.5%"],
  ]);
  await checkPage(page, "gpu");
});

test("an empty panel names its metric, and says how to turn it on", async ({ page }) => {
  await page.goto("/clusters/sim-cinder/nodes/sim-cinder-gpu-000");
  await expect(await panel(page, "BAR1 Used")).toContainText(
    /DCGM_FI_DEV_BAR1_USED is not arriving.*counters file/,
  );
  await page.goto("/clusters/sim-ember-amd/nodes/sim-ember-amd-gpu-000");
  await expect(await panel(page, "BAR1 Used")).toContainText("Not available for AMD cards");
});
