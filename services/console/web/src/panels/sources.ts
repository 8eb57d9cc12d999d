/** The metrics that panels read, and how to turn each on. */

import type { MetricSource } from "./panel";

/** AMD's exporter is found with and without this prefix. */
const amd = (...names: string[]) => names.flatMap((name) => [name, `amd_${name}`]);

const gpu = (field: string, ...amdFields: string[]): MetricSource => ({
  metrics: [field, ...amd(...amdFields)],
  fix: amdFields.length
    ? "Run dcgm-exporter, or AMD's device metrics exporter, and scrape it."
    : "Run dcgm-exporter and scrape it. Only NVIDIA's data-centre cards have this field.",
  nvidiaOnly: amdFields.length === 0,
});

const optional = (field: string): MetricSource => ({
  metrics: [field],
  fix: `dcgm-exporter's default list lacks it: add the line "${field}, gauge," to its counters file.`,
  nvidiaOnly: true,
});

const kube = (metric: string): MetricSource => ({
  metrics: [metric],
  fix: "Run kube-state-metrics and scrape it.",
});

const host = (metric: string, collector: string): MetricSource => ({
  metrics: [metric],
  fix: `Run node-exporter with --collector.${collector} and scrape it.`,
});

export const UTILISATION = gpu("DCGM_FI_DEV_GPU_UTIL", "gpu_gfx_activity");
export const ENGINE = gpu("DCGM_FI_PROF_GR_ENGINE_ACTIVE");
export const MEMORY_COPY = gpu("DCGM_FI_DEV_MEM_COPY_UTIL", "gpu_umc_activity");
export const MEMORY_USED = gpu("DCGM_FI_DEV_FB_USED", "gpu_used_vram");
/** These add up to a card's memory. */
export const MEMORY_PARTS: MetricSource = {
  ...MEMORY_USED,
  metrics: [
    "DCGM_FI_DEV_FB_USED",
    "DCGM_FI_DEV_FB_FREE",
    "DCGM_FI_DEV_FB_RESERVED",
    ...amd("gpu_total_vram"),
  ],
};
export const TEMPERATURE = gpu("DCGM_FI_DEV_GPU_TEMP", "gpu_junction_temperature");
export const POWER = gpu("DCGM_FI_DEV_POWER_USAGE", "gpu_power_usage", "gpu_package_power");
export const TENSOR = gpu("DCGM_FI_PROF_PIPE_TENSOR_ACTIVE");
export const LAST_XID: MetricSource = {
  metrics: ["DCGM_FI_DEV_XID_ERRORS", "DCGM_FI_DEV_XID_ERROR"],
  fix: "Recent versions of dcgm-exporter send it only once a GPU has had an Xid.",
};
export const SM = optional("DCGM_FI_PROF_SM_ACTIVE");
export const BAR1_USED = optional("DCGM_FI_DEV_BAR1_USED");
export const BAR1_TOTAL = optional("DCGM_FI_DEV_BAR1_TOTAL");
export const PROCESS_MEMORY: MetricSource = {
  metrics: ["DCGM_CUSTOM_PROCESS_MEM_USED"],
  fix: "Run Alibaba's GPU exporter and scrape it.",
};

export const CAPACITY = kube("kube_node_status_capacity");
export const LIMITS = kube("kube_pod_container_resource_limits");
export const POD_INFO = kube("kube_pod_info");
export const POD_OWNER = kube("kube_pod_owner");
export const POD_PHASE = kube("kube_pod_status_phase");
export const POD_READY = kube("kube_pod_status_ready");
export const POD_START = kube("kube_pod_start_time");
export const CONDITIONS = kube("kube_node_status_condition");

export const UNAME = host("node_uname_info", "uname");
export const FABRIC = host("node_infiniband_port_data_received_bytes_total", "infiniband");
export const DISK = host("node_disk_io_time_seconds_total", "diskstats");
export const NFS_BYTES = host("node_mountstats_nfs_total_read_bytes_total", "mountstats");
export const NFS_OPERATIONS = host("node_mountstats_nfs_operations_requests_total", "mountstats");
export const NFS_RPC = host("node_nfs_rpc_retransmissions_total", "nfs");
