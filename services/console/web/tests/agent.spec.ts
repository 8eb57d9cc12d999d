/** What the node agent adds: cards and ports without exporters, processes, collectives and versions. */

import { button } from "./support/forms";
import { expectFigures, expectLegends, expectRows, fixedRange, panel } from "./support/panels";
import { type Gauge, type Labels, newCluster } from "./support/server";
import { checkPage, expect, test } from "./support/test";

const GIB = 2 ** 30;
const MINUTE_MS = 60_000;

const agent = (node: string, name: string, labels: Labels, value: Gauge[2]): Gauge => [
  `fleetwatch_${name}`,
  { job: "fleetwatch-agent", instance: node, node, ...labels },
  value,
];
const grows = (rate: number) => (seconds: number) => rate * (seconds - 1.7e9);
const podOn = (node: string) => ({ namespace: "ml", pod: `train-${node}` });

function card(node: string, gpu: string, labels: Labels = {}): Gauge[] {
  const all = { gpu, UUID: `GPU-${node}-${gpu}`, modelName: "NVIDIA H100", ...labels };
  return [
    agent(node, "gpu_utilization_percent", all, 90),
    agent(node, "gpu_memory_used_bytes", all, 30 * GIB),
    agent(node, "gpu_memory_free_bytes", all, 50 * GIB),
  ];
}

const kubernetes = (node: string): Gauge[] => [
  ["kube_pod_info", { ...podOn(node), node }, 1],
  ["kube_pod_owner", { ...podOn(node), owner_kind: "Job", owner_name: "train" }, 1],
  ["kube_pod_status_phase", { ...podOn(node), phase: "Running" }, 1],
  [
    "kube_pod_container_resource_limits",
    { ...podOn(node), node, container: "main", resource: "nvidia_com_gpu" },
    2,
  ],
];

test("a card or port that an exporter reports too counts once, with the exporter's figures", async ({
  page,
}) => {
  const [cluster, { end, range }] = [await newCluster("both"), fixedRange(5)];
  const port = { device: "mlx5_0", port: "1" };
  const exporter = { Hostname: "a", gpu: "0", UUID: "GPU-a-0", modelName: "NVIDIA H100" };
  const host = { instance: "10.0.0.1:9100" };
  await cluster.metrics(
    [
      ...["a", "b"].flatMap((node) => [
        ...kubernetes(node),
        ...card(node, "0", podOn(node)),
        agent(node, "rdma_port_state", port, 4),
        agent(node, "rdma_port_received_bytes_total", port, grows(5e6)),
        agent(node, "rdma_port_sent_bytes_total", port, grows(7e6)),
      ]),
      ["DCGM_FI_DEV_GPU_UTIL", exporter, 10],
      ["DCGM_FI_DEV_FB_USED", exporter, 20_480],
      ["DCGM_FI_DEV_FB_FREE", exporter, 61_440],
      ["node_uname_info", { ...host, nodename: "a" }, 1],
      ["node_infiniband_state_id", { ...host, ...port }, 4],
      ["node_infiniband_port_data_received_bytes_total", { ...host, ...port }, grows(1e6)],
      ["node_infiniband_port_data_transmitted_bytes_total", { ...host, ...port }, grows(2e6)],
    ],
    Array.from({ length: 10 }, (_, scrape) => end - (9 - scrape) * 30_000),
  );

  await page.goto(`/clusters/${cluster.id}?${range}`);
  await expectFigures(page, {
    "Total GPU Nodes": "2",
    "Used GPU Memory": "50 GiB of 160 GiB",
    "Average GPU Utilization": "50%",
  });
  await page.goto(`/jobs/${cluster.id}/ml/train?${range}`);
  await expectFigures(page, { "Active GPUs": "2 of 2" });
  await expectLegends(page, { "InfiniBand Aggregate Bandwidth": ["Received 6 MB/s", "Transmitted 9 MB/s"] });
  await page.goto(`/onboarding/${cluster.id}`);
  await expect(page.getByRole("region", { name: "Check the hardware" })).toContainText(
    "ModelsNVIDIA H100Active fabric ports2 nodes with 1",
  );
});

test("processes outside their allocation come first, and their names stay text", async ({ page }) => {
  const [cluster, { end, range }] = [await newCluster("processes"), fixedRange(5)];
  const process = (gpu: string, labels: Labels, gib: number, count: number) => [
    agent("a", "gpu_process_memory_bytes", { gpu, ...labels }, gib * GIB),
    agent("a", "gpu_process_utilization_percent", { gpu, ...labels }, 2 * gib),
    agent("a", "gpu_processes", { gpu, ...labels }, count),
  ];
  await cluster.metrics(
    [
      agent("a", "agent_info", {}, 1),
      ...kubernetes("a"),
      ...card("a", "0"),
      ...card("a", "1", podOn("a")),
      ...process("0", { process: "lmp", slurm_job_id: "4711", allocation: "allocated" }, 20, 1),
      ...process(
        "1",
        { ...podOn("a"), process: "python3", container: "main", allocation: "exceeded" },
        25,
        2,
      ),
      ...process("1", { process: "<img src=x>", allocation: "unallocated" }, 5, 1),
      agent("a", "gpu_processes", { gpu: "0", allocation: "unknown" }, 4),
    ],
    [end - MINUTE_MS, end],
  );
  const exceeded = ["python3", "Exceeded", "train-a", "ml", "main", "-", "a", "GPU 1", "25 GiB", "50%", "2"];

  await page.goto(`/clusters/${cluster.id}/nodes/a?${range}`);
  await expectFigures(page, { "Processes outside Allocation": "3" });
  await expectRows(page, "GPU Process Details", [
    ["<img src=x>", "Unallocated", "-", "-", "-", "-", "a", "GPU 1", "5 GiB", "10%", "1"],
    exceeded,
    ["-", "Unknown", "-", "-", "-", "-", "a", "GPU 0", "-", "-", "4"],
    ["lmp", "Allocated", "-", "-", "-", "4711", "a", "GPU 0", "20 GiB", "40%", "1"],
  ]);

  await page.goto(`/clusters/${cluster.id}/pods/ml/train-a?${range}`);
  await expectRows(page, "GPU Process Details", [exceeded]);
  // The card has 30 GiB in use, but the rest is not the pod's.
  await expect(await panel(page, "GPU Pod Details")).toContainText("25 GiB");
});

test("a job's page shows its collectives, and names the rank that the others wait for", async ({ page }) => {
  const [cluster, { end, range }] = [await newCluster("ranks"), fixedRange(30)];
  const slowed = (before: number, after: number) => (seconds: number) =>
    seconds * 1000 < end - 8 * MINUTE_MS ? before : after;
  const rank = (node: string, gpu: string, number: number) => {
    const own = { ...podOn(node), gpu, rank: String(number) };
    const collective = { ...own, communicator: "0x1", collective: "AllReduce" };
    const identity = { ...podOn(node), gpu, UUID: `GPU-${node}-${gpu}` };
    return [
      ...card(node, gpu, podOn(node)),
      agent(node, "gpu_power_watts", identity, slowed(650, 200)),
      agent(node, "gpu_tensor_activity_ratio", identity, slowed(0.6, 0.1)),
      agent(node, "nccl_rank_info", own, 1),
      agent(node, "nccl_collective_seconds", collective, slowed(0.04, number === 3 ? 0.04 : 0.2)),
      agent(node, "nccl_bus_bandwidth_bytes_per_second", collective, slowed(370e9, 74e9)),
    ];
  };
  await cluster.metrics(
    ["a", "b"].flatMap((node, index) => [
      ...kubernetes(node),
      ...rank(node, "0", 2 * index),
      ...rank(node, "1", 2 * index + 1),
    ]),
    Array.from({ length: 80 }, (_, scrape) => end - (79 - scrape) * 30_000),
  );

  await page.goto(`/jobs/${cluster.id}/ml/train?${range}`);
  await expect(page.getByRole("region", { name: "The stall" })).toContainText("Rank 3 on b GPU 1");
  await expectLegends(page, {
    "NCCL Bus Bandwidth": ["AllReduce 74 GB/s"],
    "NCCL Collective Time": ["AllReduce 160 ms"],
    "NCCL Time by Rank": [/^Rank 0.* 200 ms$/, /^Rank 1/, /^Rank 2/, "Rank 3, b GPU 1 40 ms"],
  });
  await expectRows(page, "NCCL Collectives", [
    ["AllReduce", "0x1", "4", "74 GB/s", "40 ms", "160 ms", "200 ms"],
  ]);
  await checkPage(page, "job-rank");
});

test("from the fleet's versions to the node with the old VBIOS, and its unallocated process", async ({
  page,
}) => {
  const node = "sim-aurora-train-gpu-001";
  await page.goto("/");
  await page.getByRole("navigation").getByRole("link", { name: "Versions" }).click();
  const differing = page.getByRole("table", { name: "Nodes that differ" });
  await expect(differing.getByRole("row", { name: node })).toContainText(
    /VBIOS.*96.00.74.00.01.*96.00.99.00.01/,
  );
  await checkPage(page, "versions");

  await page.getByLabel("Cluster", { exact: true }).selectOption("sim-aurora-train");
  await expect(differing.getByRole("link")).toHaveText([node]);
  await expect(page.getByRole("table", { name: "Pools" }).locator("tbody tr")).toHaveText([
    /Driver580.105.08/,
    /Kernel6.8.0/,
    /NIC firmware.*28.39.3004/,
    /VBIOS.*96.00.99.00.01.*1 node$/,
  ]);

  await differing.getByRole("link").click();
  const versions = page.getByRole("region", { name: "Versions" });
  await expect(versions).toContainText(
    /Agent last heard.*96.00.74.00.01 Differs from its pool's 96.00.99.00.01/,
  );
  await expectFigures(page, { "Processes outside Allocation": "1" });
  const processes = (await panel(page, "GPU Process Details")).locator("tbody tr");
  await expect(processes.first()).toContainText(/^gpu_burnUnallocated.*GPU 0512 MiB/);
  // One more for each of the job's eight cards, though dcgm-exporter names its pod too.
  await expect(processes).toHaveCount(9);
  await checkPage(page, "node-agent");

  await page.goto("/clusters/sim-cinder/nodes/sim-cinder-gpu-000");
  await expect(versions).toContainText("No agent");
});

test("a test fault through an agent is refused where none reports", async ({ page }) => {
  const { id } = await newCluster("no-agent");
  await page.goto(`/onboarding/${id}`);
  await page.getByLabel("Through a node's agent").check();
  await button(page, "Send test fault").click();
  await expect(page.getByRole("region", { name: "Test paging" }).getByRole("alert")).toContainText(
    `no agent of cluster ${id} has reported`,
  );
});
