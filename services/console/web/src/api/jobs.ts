import { POLL_MS, useGet } from "./query";
import type { JobName } from "./types";

/** The jobs that are stalled now. Their phase does not tell, since their pods keep running. */
export const useStalledJobs = (cluster: string): JobName[] | undefined =>
  useGet("/api/jobs/stalls", { query: { cluster, ongoing: true, limit: 1000 } }, { pollMs: 5 * POLL_MS }).data
    ?.items;
