/** The exporters' names that the metric catalog has no entry for. */

/** dcgm-exporter's labels. The first is the one to ask for. */
export const DRIVER_LABELS = ["DCGM_FI_DRIVER_VERSION", "DCGM_FI_SYSTEM_DRIVER_VERSION"] as const;
