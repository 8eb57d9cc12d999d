import type { Paged } from "../api/client";
import type { JobName } from "../api/jobs";
import { LIVE_MS, useGet } from "../api/load";

/** The jobs that are stalled now. Their phase does not tell, since their pods keep running. */
export const useStalled = (cluster: string): JobName[] | undefined =>
  useGet<Paged<JobName>>("/api/jobs/stalls", { cluster, ongoing: true, limit: 1000 }, 5 * LIVE_MS).data
    ?.items;
