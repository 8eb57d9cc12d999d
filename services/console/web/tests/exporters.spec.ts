/** Panels on steady, known values, labelled in the other ways that real exporters and scrapers use. */

import { expectFigures, expectLegends, expectRows, fixedRange, panel, storedSamples } from "./support/panels";
import { type Gauge, items, type Labels, newCluster } from "./support/server";
import { expect, test } from "./support/test";

const DCGM_BLANK = 2_147_483_634;

function card(labels: Labels, utilisation: number): Gauge[] {
  const all = {
    modelName: "NVIDIA H100 PCIe",
    UUID: `GPU-${labels.Hostname ?? labels.hostname ?? ""}-${labels.gpu ?? ""}`,
    ...labels,
  };
  return [
    ["DCGM_FI_DEV_GPU_UTIL", all, utilisation],
    ["DCGM_FI_DEV_MEM_COPY_UTIL", all, utilisation === 100 ? 0 : 20],
    ["DCGM_FI_DEV_FB_USED", all, 20_480],
    ["DCGM_FI_DEV_FB_FREE", all, 61_440],
    ["DCGM_FI_DEV_BAR1_USED", all, 2],
    ["DCGM_FI_DEV_BAR1_TOTAL", all, 131_072],
    ["DCGM_FI_DEV_GPU_TEMP", all, labels.gpu === "1" ? DCGM_BLANK : 61],
    ["DCGM_FI_DEV_POWER_USAGE", all, 300],
    ["DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", all, 0.25],
    ["DCGM_FI_PROF_SM_ACTIVE", all, 0.75],
  ];
}

/** node-exporter, known only by its address. */
function host(nodename: string, instance: string, nfsReadRate: number, retransmitted: number): Gauge[] {
  const grows = (rate: number) => (seconds: number) => rate * (seconds - 1.7e9);
  const counter = (name: string, rate: number, labels: Labels = {}): Gauge => [
    name,
    { instance, ...labels },
    grows(rate),
  ];
  return [
    ["node_uname_info", { instance, nodename }, 1],
    ...["mlx5_0", "mlx5_1"].flatMap((device) => [
      counter("node_infiniband_port_data_received_bytes_total", 1e6, { device }),
      counter("node_infiniband_port_data_transmitted_bytes_total", 2e6, { device }),
    ]),
    // The mapped device repeats the disk's bytes.
    ...["nvme0n1", "dm-0"].flatMap((device) => [
      counter("node_disk_io_time_seconds_total", 0.4, { device }),
      counter("node_disk_read_bytes_total", 1024, { device }),
      counter("node_disk_written_bytes_total", 2048, { device }),
    ]),
    counter("node_mountstats_nfs_total_read_bytes_total", nfsReadRate),
    counter("node_mountstats_nfs_total_write_bytes_total", 20_480),
    counter("node_mountstats_nfs_operations_requests_total", 10, { operation: "READ" }),
    counter("node_mountstats_nfs_operations_request_time_seconds_total", 0.05, { operation: "READ" }),
    counter("node_mountstats_nfs_operations_response_time_seconds_total", 0.04, { operation: "READ" }),
    counter("node_nfs_rpc_retransmissions_total", retransmitted),
  ];
}

function pod(
  name: string,
  node: string,
  gpus: number,
  phase: string,
  owner: string,
  startMs: number,
): Gauge[] {
  const labels = { namespace: "ml", pod: name };
  return [
    ["kube_pod_info", { ...labels, node }, 1],
    ["kube_pod_owner", { ...labels, owner_kind: "Job", owner_name: owner }, 1],
    ["kube_pod_start_time", labels, startMs / 1000],
    ["kube_pod_status_phase", { ...labels, phase }, 1],
    ["kube_pod_status_ready", { ...labels, condition: "true" }, Number(node !== "b.example")],
    // Two replicas of kube-state-metrics.
    ...["ksm-0", "ksm-1"].map((instance): Gauge => [
      "kube_pod_container_resource_limits",
      { ...labels, node, instance, container: "main", resource: "nvidia_com_gpu" },
      gpus,
    ]),
  ];
}

const { end, range } = fixedRange(5);
let cluster: string;

test.beforeAll(async () => {
  const sender = await newCluster("labels");
  cluster = sender.id;
  const exporter = { namespace: "gpu-operator", pod: "nvidia-dcgm-exporter-x7k2p" };
  const held = (name: string) => ({ ...exporter, exported_namespace: "ml", exported_pod: name });
  const start = end - 90 * 60_000;
  const gauges: Gauge[] = [
    ...["a", "b.example", "c"].map((node): Gauge => [
      "kube_node_status_capacity",
      { node, resource: "nvidia_com_gpu" },
      2,
    ]),
    ["kube_node_labels", { node: "c", label_cloud_google_com_gke_nodepool: "spare" }, 1],
    ["kube_node_status_condition", { node: "a", condition: "Ready", status: "true" }, 1],
    ["kube_node_status_condition", { node: "a", condition: "DiskPressure", status: "true" }, 1],
    [
      "kube_job_owner",
      { namespace: "ml", job_name: "train-workers", owner_kind: "JobSet", owner_name: "train" },
      1,
    ],
    ...pod("train-0", "a", 1, "Running", "train-workers", start),
    ...pod("train-1", "b.example", 2, "Running", "train-workers", start),
    ...pod("other", "a", 1, "Running", "other", start),
    ...pod("finished", "c", 2, "Succeeded", "finished", start),
    ...pod("unscheduled", "", 2, "Pending", "unscheduled", start),
    ...card({ Hostname: "a", gpu: "0", ...held("train-0") }, 80),
    ...card({ Hostname: "a", gpu: "1", ...held("other") }, 10),
    // This exporter names no workload, and its second card hangs.
    ...card({ hostname: "b.example", gpu: "0", ...exporter }, 0),
    ...card({ hostname: "b.example", gpu: "1", ...exporter }, 100),
    ...card({ Hostname: "nvidia-dcgm-exporter-zz9", node: "c", gpu: "0" }, 20),
    ...card({ Hostname: "nvidia-dcgm-exporter-zz9", node: "c", gpu: "1" }, 30),
    // Second scrapes of the same cards.
    ...card({ Hostname: "nvidia-dcgm-exporter-zz9", gpu: "0" }, 20),
    ...card({ Hostname: "a", kubernetes_node: "a", gpu: "1", namespace: "ml", pod: "other" }, 10),
    ...host("a", "10.0.0.1:9100", 102_400, 1),
    ...host("b.example", "10.0.0.2:9100", 1024, 0),
    ...host("c", "10.0.0.3:9100", 999_999, 1),
  ];
  await sender.metrics(
    gauges,
    Array.from({ length: 20 }, (_, scrape) => end - (19 - scrape) * 30_000),
  );
  for (const [node, bus] of [
    ["a", "3b"],
    ["c", "3b"],
    ["c", "5d"],
  ] as const) {
    await sender.kernel(
      node,
      `[9000.0000${bus[0] ?? ""}1] NVRM: Xid (PCI:0000:${bus}:00): 48, pid=1, name=x, An uncorrectable double bit error`,
      end - 60_000,
    );
  }
  await expect.poll(() => items(`/api/incidents?cluster=${cluster}&kind=xid`)).toHaveLength(3);
  await expect.poll(() => storedSamples(`node_uname_info{cluster="${cluster}"}`, end)).toHaveLength(3);
});

test("only scheduled, unfinished pods are allocated, and every card is on its own node", async ({ page }) => {
  await page.goto(`/clusters/${cluster}?${range}`);
  await expectFigures(page, {
    "Allocated GPUs": "4 of 6",
    "Allocated GPU Memory": "320 GiB of 480 GiB",
    "Used GPU Memory": "120 GiB of 480 GiB",
    "Average GPU Utilization": "40%",
  });
  await expectLegends(page, { "GPUs over Time": ["Allocated 4", "Busy 2.4"] });
  await expectRows(page, "Xids by Cluster and Pool", [
    [cluster, "-", "Xid 48", /double-bit/, "1"],
    [cluster, "spare", "Xid 48", /double-bit/, "2"],
  ]);
  const row = (node: string, gpu: number, busy: number, copy = 20) => [
    node,
    `GPU ${gpu}`,
    /H100/,
    `${busy}%`,
    `${copy}%`,
    "20 GiB",
    "300 W",
    gpu ? "-" : "61 °C",
  ];
  await expectRows(page, "GPU Node Details", [
    row("a", 0, 80),
    row("a", 1, 10),
    row("b.example", 0, 0),
    row("b.example", 1, 100, 0),
    row("c", 0, 20),
    row("c", 1, 30),
  ]);

  await page.goto(`/clusters/${cluster}/nodes/c?${range}`);
  await expectFigures(page, { "Allocated GPUs": "0 of 2", "Node GPU Utilization": "25%" });
  await expectLegends(page, {
    "BAR1 Used": ["GPU 0 2 MiB", "GPU 1 2 MiB"],
    "BAR1 Total": ["GPU 0 128 GiB", "GPU 1 128 GiB"],
  });
  await expectRows(page, "Utilization over the Range", [
    ["GPU 0", "20%", "20%", "20%", "20%", "20%", "20%"],
    ["GPU 1", "30%", "30%", "30%", "20%", "20%", "20%"],
  ]);
});

test("a job's panels count its own cards and nodes, and no others", async ({ page }) => {
  await page.goto(`/jobs/${cluster}/ml/train?${range}`);
  await expect(page.locator(".panel")).toHaveCount(38);
  await expectFigures(page, {
    Kind: "JobSet",
    Name: "train",
    Nodes: "2",
    Pods: "2",
    Uptime: "1 h 30 min",
    "Active GPUs": "2 of 3",
    "Job Efficiency": "66.7%",
    // 3 × 0.25 × 1,513 TFLOPS.
    "Current FP8 FLOPS": "1.13 PFLOPS",
    "GPU Temperatures Running Jobs": "61 °C",
  });
  await expect(await panel(page, "Current FP8 FLOPS")).toContainText("Estimate");
  const cards = (...values: string[]) =>
    ["a GPU 0", "b.example GPU 0", "b.example GPU 1"].map(
      (name, index) => `${name} ${values[index] ?? values[0] ?? ""}`,
    );
  await expectLegends(page, {
    "GPU Core Utilization": cards("80%", "0%", "100%"),
    "GPUs Power Usage": cards("300 W"),
    "Tensor Core Util": cards("25%"),
    "Current FP8": ["Whole job 1.13 PFLOPS"],
    "GPUs Temperature": cards("61 °C").slice(0, 2),
    "GPU Mem Copy": cards("20%", "20%", "0%"),
    "VRAM Usage": cards("25%"),
    "SM Utilization": cards("75%"),
    "Node conditions": ["a DiskPressureFailing"],
    "Pod Readiness Timeline": ["train-1Not ready", "train-0Ready"],
    "Nodes (Range)": ["aRunning", "b.exampleRunning"],
    "InfiniBand Aggregate Bandwidth": ["Received 4 MB/s", "Transmitted 8 MB/s"],
    "Local Max Disk I/O Utilization": ["a 40%", "b.example 40%"],
    "Local Avg Bytes": ["Read 120 KiB", "Written 240 KiB"],
    "Local Total Bytes": ["Read 240 KiB", "Written 480 KiB"],
    "Local Total Rate": ["Read 2.05 kB/s", "Written 4.1 kB/s"],
    "NFS Avg Bytes": ["Read 5.92 MiB", "Written 2.34 MiB"],
    "NFS Total Bytes": ["Read 11.8 MiB", "Written 4.69 MiB"],
    "NFS Total Rate": ["Read 103 kB/s", "Written 41 kB/s"],
    "NFS Average Request Time": ["READ 5 ms"],
    "NFS Average Response Time": ["READ 4 ms"],
    "NFS Avg Write Rate Per Active Node": ["Written 20.5 kB/s"],
    // The second node reads less than 10 kB/s.
    "NFS Avg Read Rate Per Active Node": ["Read 102 kB/s"],
    "NFS Nodes with Retransmissions": ["Nodes 1"],
  });
});

test("a month's range narrows to the job's lifetime", async ({ page }) => {
  await page.goto(`/jobs/${cluster}/ml/train?from=${end - 30 * 86_400_000}&to=${end}`);
  await expectFigures(page, { "Job Efficiency": "66.7%" });
  await expectLegends(page, { "Current FP8": ["Whole job 1.13 PFLOPS"] });
});
