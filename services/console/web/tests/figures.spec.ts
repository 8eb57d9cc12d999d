/** One known cluster, 40 minutes old, whose figures are worked out by hand for several ranges. */

import type { MapNode } from "../src/api/types";
import { button } from "./support/forms";
import { incidentOf, XID_79 } from "./support/incidents";
import { expectFigures, expectLegends, expectRows, fixedRange, panel } from "./support/panels";
import { api, type Gauge, items, type Labels, newCluster } from "./support/server";
import { checkPage, expect, signInAs, test } from "./support/test";

const MINUTE_MS = 60_000;
const DCGM_BLANK = 2_147_483_634;
const { end } = fixedRange();

/** Times are in minutes before `end`. Each range and each list of scrapes has its `to`, and not its `from`. */
const range = (from: number, to = 0) => `from=${end - from * MINUTE_MS}&to=${end - to * MINUTE_MS}`;
const scrapes = (from: number, to = 0) =>
  Array.from({ length: 2 * (from - to) }, (_, index) => end - from * MINUTE_MS + (index + 1) * 30_000);
const during = (from: number, to: number, then: number, otherwise: number) => (seconds: number) =>
  scrapes(from, to).includes(seconds * 1000) ? then : otherwise;

/** 20 of its 80 GiB are used. */
function card(node: string, gpu: number, busy: Gauge[2], copy: Gauge[2], more: Labels = {}): Gauge[] {
  const labels = { Hostname: node, gpu: String(gpu), UUID: `GPU-${node}-${gpu}`, ...more };
  return [
    ["DCGM_FI_DEV_GPU_UTIL", labels, busy],
    ["DCGM_FI_DEV_MEM_COPY_UTIL", labels, copy],
    ["DCGM_FI_DEV_FB_USED", labels, 20_480],
    ["DCGM_FI_DEV_FB_FREE", labels, 61_440],
  ];
}

const offers = (node: string, units: number) =>
  ["capacity", "allocatable"].map((kind): Gauge => [
    `kube_node_status_${kind}`,
    { node, resource: "nvidia_com_gpu" },
    units,
  ]);

function pod(name: string, node: string, units: number, ready: Gauge[2] = 1, minutesOld = 40): Gauge[] {
  const labels = { namespace: "ml", pod: name };
  return [
    ["kube_pod_info", { ...labels, node }, 1],
    ["kube_pod_owner", { ...labels, owner_kind: "Job", owner_name: name.replace(/-.*/, "") }, 1],
    ["kube_pod_start_time", labels, (end - minutesOld * MINUTE_MS) / 1000],
    ["kube_pod_status_phase", { ...labels, phase: "Running" }, 1],
    ["kube_pod_status_ready", { ...labels, condition: "true" }, ready],
    [
      "kube_pod_container_resource_limits",
      { ...labels, node, container: "main", resource: "nvidia_com_gpu" },
      units,
    ],
  ];
}

/** A cluster of this size that falls silent would lead the queue that other tests read. */
const retire = (id: string) => api(`/api/clusters/${id}`, { state: "retired" }, "PATCH");

let cluster: string;

test.beforeAll(async () => {
  const sender = await newCluster("known");
  cluster = sender.id;
  const held = (name: string) => ({ namespace: "ml", pod: name });
  const throughout: Gauge[] = [
    ...offers("half", 4),
    ...offers("spiky", 2),
    // Two cards of four slices each.
    ...offers("sliced", 8),
    ...pod("train-0", "half", 4, during(19, 18, 0, 1)),
    ...pod("tune-0", "spiky", 1, during(19, 18, 0, 1), 20 * 1440),
    ...pod("notebook-0", "sliced", 1),
    [
      "kube_node_status_condition",
      { node: "half", condition: "DiskPressure", status: "true" },
      during(14, 13, 1, 0),
    ],
    ["kube_node_status_condition", { node: "half", condition: "PIDPressure", status: "true" }, 0],
    ...[0, 1].flatMap((gpu) => card("half", gpu, 50, 30)),
    ...card("spiky", 0, during(16, 15, 100, 0), 20, held("tune-0")),
    ...card("sliced", 0, 20, 10),
  ];
  const firstHalf = [
    ...[2, 3].flatMap((gpu) => card("half", gpu, 50, 0)),
    ...card("sliced", 1, 20, 10),
    ...pod("train-launcher", "half", 0),
  ];
  await Promise.all([
    sender.metrics(throughout, scrapes(40)),
    sender.metrics(firstHalf, scrapes(40, 20)),
    // One card under two pods in turn.
    sender.metrics(
      [
        ...pod("early-0", "spiky", 1),
        ...card("spiky", 1, 40, during(26, 25, DCGM_BLANK, 10), held("early-0")),
      ],
      scrapes(40, 10),
    ),
    sender.metrics([...pod("late-0", "spiky", 1), ...card("spiky", 1, 80, 10, held("late-0"))], scrapes(10)),
  ]);
});

test.afterAll(() => retire(cluster));

// First, while the last scrape is still recent.
test("a range that ends in the future ends now, and an empty past blames no exporter", async ({ page }) => {
  await page.goto(`/clusters/${cluster}?${range(20, -60)}`);
  await expectFigures(page, { "Allocated GPUs": "6.25 of 8", "Average GPU Utilization": "40%" });
  await page.goto(`/clusters/${cluster}?${range(-60, -120)}`);
  await expect(page.getByText("The time range in the address has not begun")).toBeVisible();
  await page.goto(`/clusters/${cluster}?${range(180, 120)}`);
  await expect(await panel(page, "Used GPU Memory")).toContainText("arrives now, but did not at that time");
});

const RANGES = {
  "ten minutes": {
    range: range(10),
    mean: "40%",
    busy: "2",
    spiky: [
      ["0%", "0%", "0%"],
      ["80%", "80%", "80%"],
    ],
    holder: "late-0",
    efficiency: "100%",
  },
  ...Object.fromEntries(
    Object.entries({ "an hour": 60, "six hours": 360, "30 days": 43_200 }).map(([name, minutes]) => [
      name,
      {
        range: range(minutes),
        mean: "40%",
        busy: "2",
        // 2 of 80 samples are 100. 60 are 40 and 20 are 80.
        spiky: [
          ["0%", "2.5%", "100%"],
          ["40%", "50%", "80%"],
        ],
        holder: "late-0",
        // In steps of 15 s, two cards work for 159. Two idle for 98, which ends 5 minutes after their last sample.
        efficiency: "61.9%",
      },
    ]),
  ),
  "a past range": {
    range: range(30, 12),
    mean: "32%",
    busy: "1.6",
    // 2 of 36 samples.
    spiky: [
      ["0%", "5.56%", "100%"],
      ["40%", "40%", "40%"],
    ],
    holder: "early-0",
    // 72 steps of work and 59 idle.
    efficiency: "55%",
  },
};

for (const [name, { range, mean, busy, spiky, holder, efficiency }] of Object.entries(RANGES)) {
  test(`the cluster's, a node's and a job's figures over ${name}`, async ({ page }) => {
    await page.goto(`/clusters/${cluster}?${range}`);
    await expectFigures(page, {
      "Total GPU Nodes": "3",
      // Three cards are silent, and are still offered and held.
      "Allocated GPUs": "6.25 of 8",
      "Allocated GPU Memory": "500 GiB of 640 GiB",
      "Used GPU Memory": "100 GiB of 400 GiB",
      "Average GPU Utilization": mean,
      "Memory Copy Utilization": "20%",
    });
    await expectLegends(page, { "GPUs over Time": ["Allocated 6.25", `Busy ${busy}`] });

    await page.goto(`/clusters/${cluster}/nodes/spiky?${range}`);
    await expectRows(
      page,
      "Utilization over the Range",
      spiky.map((values, gpu) => [`GPU ${gpu}`, ...values, ...Array<string>(3).fill(gpu ? "10%" : "20%")]),
    );
    await expectRows(
      page,
      "GPU Pod Details",
      [holder, "tune-0"].map((name) => [name, "ml", "spiky", "1", "80 GiB", "20 GiB", "-"]),
    );
    // The inventory's holders are today's.
    await expect(page.getByRole("region", { name: "GPUs now" })).not.toContainText(/Held by|late-0/);

    await page.goto(`/jobs/${cluster}/ml/train?${range}`);
    await expectFigures(page, {
      Nodes: "1",
      Pods: "1",
      "Active GPUs": "2 of 4",
      "Job Efficiency": efficiency,
    });
  });
}

test("silent cards leave a node's mode as it was, and have no current value", async ({ page }) => {
  await page.goto(`/clusters/${cluster}/nodes/half?${range(60)}`);
  await expectFigures(page, { "GPU Mode": "Whole cards", "Allocated GPUs": "4 of 4" });
  await expectLegends(page, { "GPU Utilization": ["GPU 0 50%", "GPU 1 50%", "GPU 2 -", "GPU 3 -"] });
  const faulted = async () => {
    const nodes = await items<MapNode>(`/api/health-map?cluster=${cluster}`);
    const gpus = nodes.find(({ name }) => name === "half")?.gpus ?? [];
    return gpus.filter(([, health]) => health === "critical").map(([index]) => index);
  };
  await expect.poll(faulted).toEqual(["2", "3"]);
  await page.goto(`/clusters/${cluster}/nodes/sliced?${range(60)}`);
  await expectFigures(page, { "GPU Mode": "Time-sliced", "Allocated GPUs": "0.25 of 2" });
  await page.goto(`/clusters/${cluster}/pods/ml/notebook-0?${range(60)}`);
  await expectRows(page, "GPU Pod Details", [["notebook-0", "ml", "sliced", "0.25", "20 GiB", "-", "-"]]);
  await page.goto(`/clusters/${cluster}/nodes/spiky/gpus/0?${range(360)}`);
  await expectRows(page, "Utilization over the Range", [
    ["GPU 0", "0%", "2.5%", "100%", "20%", "20%", "20%"],
  ]);
});

test("a job's strips keep short trouble, and end in the state at the end of the range", async ({ page }) => {
  await page.goto(`/jobs/${cluster}/ml/train?${range(60)}`);
  await expectLegends(page, {
    "Node conditions": ["half DiskPressureOK"],
    "Pod Readiness Timeline": ["train-0Ready", "train-launcherNot reported"],
  });
  for (const name of ["OK, then Failing, then OK", "Ready, then Not ready, then Ready"])
    await expect(page.getByRole("img", { name, exact: true })).toBeVisible();
  await page.goto(`/jobs/${cluster}/ml/train?${range(30, 13)}`);
  await expectLegends(page, { "Node conditions": ["half DiskPressureFailing"] });

  // This job is 20 days old, so a step is two hours.
  await page.goto(`/jobs/${cluster}/ml/tune?${range(43_200)}`);
  await expectLegends(page, { "Pod Readiness Timeline": ["tune-0Ready"] });
  await expect(page.getByRole("img", { name: "Not ready" })).toBeVisible();
});

test("a job's share of a GPU is not rounded", async ({ page }) => {
  await page.goto(`/jobs?cluster=${cluster}&${range(10)}`);
  for (const [name, gpus] of Object.entries({ "ml/train": "4", "ml/notebook": "0.25" }))
    await expect(page.getByRole("row", { name }).getByRole("cell").last()).toHaveText(gpus);
  await page.getByRole("link", { name: "ml/notebook" }).click();
  await expect(page.getByText("Job in ml, 0.25 GPUs")).toBeVisible();
});

test("old figures are dimmed while those of another range load", async ({ page }) => {
  await page.goto(`/clusters/${cluster}?${range(30, 12)}`);
  await expectFigures(page, { "Average GPU Utilization": "32%" });
  const held: (() => Promise<void>)[] = [];
  await page.route("**/prometheus/**", (route) => void held.push(() => route.continue()));
  await page.getByLabel("Time range").selectOption("now-3h");
  const mean = await panel(page, "Average GPU Utilization");
  await expect(mean.getByText("Loading…")).toBeVisible();
  await expect(mean.locator(".figure")).toHaveCSS("opacity", "0.35");
  await page.unroute("**/prometheus/**");
  await Promise.allSettled(held.map((answer) => answer()));
  await expect(mean.getByText("Loading…")).toBeHidden();
  await expect(mean.locator(".figure")).not.toHaveText("32%");
});

test("the totals count nodes that have no GPU metrics", async ({ page }) => {
  const sender = await newCluster("kernel-only");
  await Promise.all([
    sender.kernel("n1", XID_79),
    sender.metrics([["node_uname_info", { nodename: "n2" }, 1]], scrapes(21, 20)),
  ]);
  await incidentOf(sender.id);
  await signInAs(page, "viewer", sender.id);
  await page.goto("/");
  await expect(page.getByRole("group", { name: "Unknown" })).toContainText("1 node");
  await expect(page.getByRole("group", { name: "Faulted" })).toContainText("1 node");
  await expect(page.getByRole("application")).toHaveAccessibleName(/: 1\snode\sfaulted, 1\snode\sunknown\./);
  await page.goto("/clusters");
  const row = page
    .getByRole("table", { name: "Clusters", exact: true })
    .getByRole("row", { name: sender.id });
  await expect(row.getByRole("cell")).toHaveText([sender.id, /./, "2", "1 node", "0", "0", "1 node", "0"]);
});

test("idle nodes are one line, a spike is another, and any line can be added", async ({ page }) => {
  const sender = await newCluster("peers");
  const name = (index: number) => `gke-research-training-a3-megagpu-8g-reserved-pool-5f2c91d7-x${10 + index}`;
  const busy = (index: number) => (index < 5 ? 0 : index === 12 ? during(6, 5, 100, 60) : 60 + (index % 3));
  const cards = Array.from({ length: 13 }, (_, index) => card(name(index), 0, busy(index), 10));
  await sender.metrics(cards.flat(), scrapes(10));
  await page.goto(`/clusters/${sender.id}?${range(10)}`);
  const ranked = [`1. ${name(0)} and 4 like it 0%`, `2. ${name(12)} 60%`, "Median of 13 60%"];
  await expectLegends(page, { "Utilization by Node": ranked });
  const chart = await panel(page, "Utilization by Node");
  await button(chart, "Add a line").click();
  await chart.getByRole("combobox").selectOption(name(7));
  await expectLegends(page, { "Utilization by Node": [...ranked, `${name(7)} 61%`] });
  await checkPage(page, "cluster-long-names");

  await page.setViewportSize({ width: 390, height: 844 });
  const label = chart.getByRole("listitem").first().locator("span");
  await expect.poll(() => label.evaluate((span) => span.scrollWidth - span.clientWidth)).toBe(0);
  await retire(sender.id);
});
