/** Panels read the metric catalog, so each spelling of a measurement gives the same figures. */

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { spellings } from "../src/panels/catalog";
import { CATALOG_FILE, generateCatalog } from "./support/catalog";
import { expectFigures, expectLegends, expectRows, fixedRange, panel } from "./support/panels";
import { type Gauge, type Labels, newCluster } from "./support/server";
import { expect, test } from "./support/test";

const MIB = 2 ** 20;
const FLOAT_BLANK = 2 ** 47;

test("the console's copy of the catalog is up to date", () => {
  expect(readFileSync(CATALOG_FILE, "utf8"), "run `npm run catalog`").toBe(generateCatalog());
});

test("panel code names no DCGM field", () => {
  const naming = ["src/panels", "src/dashboard"]
    .flatMap((folder) =>
      readdirSync(folder, { recursive: true, encoding: "utf8" }).map((file) => join(folder, file)),
    )
    .filter((file) => /\.tsx?$/.test(file) && /DCGM_(?!EXPORTER_)/.test(readFileSync(file, "utf8")));
  expect(naming.sort()).toEqual([CATALOG_FILE, "src/panels/uncatalogued.ts"]);
});

test("a counter may end in _total, and AMD's names may start with amd_", () => {
  expect(spellings("pcie_recoveries").map(({ name }) => name)).toEqual([
    "pcie_recovery_count",
    "pcie_recovery_count_total",
    "amd_pcie_recovery_count",
    "amd_pcie_recovery_count_total",
  ]);
});

const card = (gpu: number) => ({
  gpu: String(gpu),
  UUID: `GPU-${gpu}`,
  modelName: "NVIDIA H100 PCIe",
  namespace: "ml",
  pod: "train-0",
});
const gauges = (labels: Labels, values: Record<string, number>) =>
  Object.entries(values).map(([name, value]): Gauge => [name, labels, value]);

const oldNames = (gpu: number) =>
  gauges(
    { ...card(gpu), Hostname: "a", DCGM_FI_DRIVER_VERSION: "580.1" },
    {
      DCGM_FI_DEV_GPU_UTIL: gpu ? 25 : 75,
      DCGM_FI_DEV_FB_USED: 20_480,
      DCGM_FI_DEV_FB_FREE: gpu ? 61_440 : 60_416,
      DCGM_FI_DEV_FB_RESERVED: gpu ? FLOAT_BLANK : 1024,
      DCGM_FI_DEV_GPU_TEMP: 61,
      DCGM_FI_DEV_POWER_USAGE: 300,
      DCGM_FI_PROF_PIPE_TENSOR_ACTIVE: 0.25,
    },
  );

const newNames = (gpu: number) =>
  gauges(
    {
      ...card(gpu),
      hostname: "a",
      DCGM_FI_SYSTEM_DRIVER_VERSION: "580.1",
      DCGM_FI_DEV_BOARD_SERIAL: `165${gpu}`,
    },
    {
      DCGM_FI_DEV_GPU_UTIL_RATIO: gpu ? 0.25 : 0.75,
      DCGM_FI_DEV_FB_USED_BYTES: 20_480 * MIB,
      DCGM_FI_DEV_FB_FREE_BYTES: (gpu ? 61_440 : 60_416) * MIB,
      DCGM_FI_DEV_FB_RESERVED_BYTES: gpu ? FLOAT_BLANK : 1024 * MIB,
      DCGM_FI_DEV_GPU_TEMP_CELSIUS: 61,
      DCGM_FI_DEV_BOARD_POWER_WATTS: 300,
      DCGM_FI_PROF_TENSOR_UTIL_RATIO: 0.25,
    },
  );

const agentNames = (gpu: number) =>
  gauges(
    { ...card(gpu), node: "a", vendor: "nvidia", driver_version: "580.1" },
    {
      fleetwatch_gpu_utilization_percent: gpu ? 25 : 75,
      fleetwatch_gpu_memory_used_bytes: 20_480 * MIB,
      fleetwatch_gpu_memory_free_bytes: 60_416 * MIB,
      fleetwatch_gpu_memory_reserved_bytes: 1024 * MIB,
      fleetwatch_gpu_temperature_celsius: 61,
      fleetwatch_gpu_power_watts: 300,
      fleetwatch_gpu_tensor_activity_ratio: 0.25,
    },
  );

const POD = { namespace: "ml", pod: "train-0", node: "a" };
const KUBE: Gauge[] = [
  ["kube_node_status_capacity", { node: "a", resource: "nvidia_com_gpu" }, 2],
  ["kube_pod_info", POD, 1],
  ["kube_pod_owner", { ...POD, owner_kind: "Job", owner_name: "train" }, 1],
  ["kube_pod_status_phase", { ...POD, phase: "Running" }, 1],
  ["kube_pod_container_resource_limits", { ...POD, container: "main", resource: "nvidia_com_gpu" }, 2],
];

const SENDERS = {
  "dcgm-exporter's old": [oldNames],
  "dcgm-exporter's new": [newNames],
  "dcgm-exporter's old and new": [oldNames, newNames],
  "the agent's": [agentNames],
  "dcgm-exporter's and the agent's": [oldNames, agentNames],
};

for (const [title, senders] of Object.entries(SENDERS)) {
  test(`${title} names give the same figures`, async ({ page }) => {
    const [cluster, { end, range }] = [await newCluster("names"), fixedRange(5)];
    const cards = senders.flatMap((sender) => [0, 1].flatMap(sender));
    await cluster.metrics([...KUBE, ...cards], [end - 60_000, end - 30_000, end]);

    await page.goto(`/clusters/${cluster.id}/nodes/a?${range}`);
    await expectFigures(page, {
      "NVIDIA Driver Version": "580.1",
      "Allocated GPUs": "2 of 2",
      "Allocated GPU Memory": "160 GiB of 160 GiB",
      "Used GPU Memory": "40 GiB of 160 GiB",
      "Node GPU Utilization": "50%",
    });
    await expectLegends(page, {
      "GPU Utilization": ["GPU 0 75%", "GPU 1 25%"],
      Power: ["GPU 0 300 W", "GPU 1 300 W"],
      Temperature: ["GPU 0 61 °C", "GPU 1 61 °C"],
    });
    await expectRows(
      page,
      "GPU Memory Details",
      [0, 1].map((gpu) => [`GPU ${gpu}`, `GPU-${gpu}`, /H100/, "20 GiB", "80 GiB", "25%"]),
    );
    await expectRows(
      page,
      "Utilization over the Range",
      ["75%", "25%"].map((busy, gpu) => [`GPU ${gpu}`, busy, busy, busy, "-", "-", "-"]),
    );
    await expectRows(page, "GPU Pod Details", [["train-0", "ml", "a", "2", "160 GiB", "40 GiB", "-"]]);
    await expect(await panel(page, "BAR1 Used")).toContainText("is not arriving");

    await page.goto(`/jobs/${cluster.id}/ml/train?${range}`);
    // 2 × 0.25 × 1,513 TFLOPS.
    await expectFigures(page, { "Active GPUs": "2 of 2", "Current FP8 FLOPS": "757 TFLOPS" });
    await expectLegends(page, { "VRAM Usage": ["a GPU 0 25%", "a GPU 1 25%"] });
  });
}
