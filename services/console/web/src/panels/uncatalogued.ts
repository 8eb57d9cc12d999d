/** The exporters' names that the metric catalog has no entry for. */

/** dcgm-exporter's labels. The first is the one to ask for. */
export const DRIVER_LABELS = ["DCGM_FI_DRIVER_VERSION", "DCGM_FI_SYSTEM_DRIVER_VERSION"] as const;

/** Alibaba's exporter gives each process's memory, in MiB. */
export const PROCESS_MEMORY_METRIC = "DCGM_CUSTOM_PROCESS_MEM_USED";
