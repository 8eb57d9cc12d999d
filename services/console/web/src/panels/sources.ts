/** The metrics that panels read, and how to turn each on. */

import { type Measurement, type Spelling, spellings, type UnitOf } from "./catalog";
import type { CataloguedSource, MetricSource } from "./panel";

const RUN_AGENT = "Run fleetwatch-agent on its nodes.";

const catalogued = (all: Spelling[], fix: string): CataloguedSource => ({
  metrics: all.map(({ name }) => name),
  spellings: all,
  fix,
});

function ofCards(all: Spelling[]): CataloguedSource {
  const nvidiaOnly = all.every(({ sender }) => sender !== "amd");
  const fix = nvidiaOnly
    ? "Run fleetwatch-agent, or scrape dcgm-exporter. Only NVIDIA's data-centre cards have this field."
    : "Run fleetwatch-agent, or scrape dcgm-exporter or AMD's device metrics exporter.";
  return { ...catalogued(all, fix), nvidiaOnly };
}

/** `U` is the unit that the queries expect, so that a change to it in the catalog fails to compile. */
type MeasuredIn<U> = { [M in Measurement]: UnitOf<M> extends U ? M : never }[Measurement];

const gpu = <U extends UnitOf<Measurement>>(...measurements: MeasuredIn<U>[]) =>
  ofCards(measurements.flatMap(spellings));

const measured = <U extends UnitOf<Measurement>>(measurement: MeasuredIn<U>, fix = RUN_AGENT) =>
  catalogued(spellings(measurement), fix);

const port = <U extends UnitOf<Measurement>>(measurement: MeasuredIn<U>) =>
  measured<U>(measurement, "Run fleetwatch-agent, or scrape node-exporter with --collector.infiniband.");

const optional = (source: CataloguedSource): CataloguedSource => ({
  ...source,
  fix: `dcgm-exporter's default list lacks it: add the line "${source.metrics[0] ?? ""}, gauge," to its counters file, or run fleetwatch-agent.`,
});

const kube = (metric: string): MetricSource => ({
  metrics: [metric],
  fix: "Run kube-state-metrics and scrape it.",
});

const host = (metric: string, collector: string): MetricSource => ({
  metrics: [metric],
  fix: `Run node-exporter with --collector.${collector} and scrape it.`,
});

export const UTILISATION = gpu<"percent">("gpu_utilization");
export const ENGINE = gpu<"ratio">("engine_activity");
export const MEMORY_COPY = gpu<"percent">("memory_activity");
export const MEMORY_USED = gpu<"MiB">("memory_used");
/** These add up to a card's memory. AMD's exporter gives the total instead. */
export const MEMORY_PARTS = ofCards(
  gpu<"MiB">("memory_used", "memory_free", "memory_reserved", "memory_total").spellings.filter(
    ({ measurement, sender }) => (sender === "amd") === (measurement === "memory_total"),
  ),
);
export const TEMPERATURE = gpu<"°C">("gpu_temperature");
export const POWER = gpu<"W">("power");
export const TENSOR = gpu<"ratio">("tensor_activity");
export const LAST_XID: CataloguedSource = {
  ...gpu<"code">("last_xid"),
  fix: "Recent versions of dcgm-exporter send it only once a GPU has had an Xid.",
};
export const SM = optional(gpu<"ratio">("sm_activity"));
export const BAR1_USED = optional(gpu<"MiB">("bar1_used"));
export const BAR1_TOTAL = optional(gpu<"MiB">("bar1_total"));

export const PROCESS_MEMORY = measured<"MiB">("process_memory");
export const PROCESS_UTILISATION = measured<"percent">("process_utilization");
export const PROCESS_COUNT = measured<"processes">("process_count");
export const AGENT_INFO = measured<"info">("agent_info");

export const SLURM_JOB = measured<"info">("slurm_job");
export const SLURM_DRAINED = measured<"flag">("slurm_drained");

const INSPECT = "Run fleetwatch-agent on its nodes, and load NCCL's Inspector plugin in the job.";
export const NCCL_BANDWIDTH = measured<"bytes a second">("nccl_bandwidth", INSPECT);
export const NCCL_TIME = measured<"seconds">("nccl_time", INSPECT);

export const PORT_STATE = port<"code">("port_state");
export const PORT_RECEIVED = port<"bytes">("port_received");
export const PORT_SENT = port<"bytes">("port_sent");

export const CAPACITY = kube("kube_node_status_capacity");
export const LIMITS = kube("kube_pod_container_resource_limits");
/** What says which GPUs are offered and held. */
const orSlurm = ({ metrics, fix }: MetricSource): MetricSource => ({
  metrics: [...metrics, ...SLURM_DRAINED.metrics],
  fix: `${fix} Under Slurm, run fleetwatch-agent.`,
});
export const [OFFERED, HELD] = [orSlurm(CAPACITY), orSlurm(LIMITS)];
export const POD_INFO = kube("kube_pod_info");
export const POD_OWNER = kube("kube_pod_owner");
export const POD_PHASE = kube("kube_pod_status_phase");
export const POD_READY = kube("kube_pod_status_ready");
export const POD_START = kube("kube_pod_start_time");
export const CONDITIONS = kube("kube_node_status_condition");

export const UNAME = host("node_uname_info", "uname");
/** What ties a port to its node. The agent names the node itself. */
export const NODE_NAME: MetricSource = { ...UNAME, metrics: [...UNAME.metrics, ...AGENT_INFO.metrics] };
export const DISK = host("node_disk_io_time_seconds_total", "diskstats");
export const NFS_BYTES = host("node_mountstats_nfs_total_read_bytes_total", "mountstats");
export const NFS_OPERATIONS = host("node_mountstats_nfs_operations_requests_total", "mountstats");
export const NFS_RPC = host("node_nfs_rpc_retransmissions_total", "nfs");
