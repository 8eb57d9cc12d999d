import type { TimeSpan } from "./prometheus";
import { POLL_MS, useGet } from "./query";
import type { Holder, Job, StallRecord } from "./types";

/** The jobs that are stalled or slowed at the end of the range, or now. Their phase does not tell. */
export function useStalledJobs(
  cluster: string,
  range?: TimeSpan & { live: boolean },
): StallRecord[] | undefined {
  const isPast = range && !range.live;
  const when = isPast ? { time: new Date(range.end).toISOString() } : { ongoing: true };
  const options = { pollMs: isPast ? undefined : 5 * POLL_MS };
  const stalls = useGet("/api/jobs/stalls", { query: { cluster, ...when, limit: 1000 } }, options);
  return stalls.superseded ? undefined : stalls.data?.items;
}

/** The API gives a Slurm job as a pod in this namespace, named by its id. */
export const SLURM_NAMESPACE = "slurm";

/** Kubernetes may have a namespace of that name too, whose pods are not named by numbers. */
export const isSlurmJob = ({ namespace, name }: Holder): boolean =>
  namespace === SLURM_NAMESPACE && /^\d[\d_+]*$/.test(name);

/** Such as "user ada, account climate, partition h100", without what is not known. */
export const describeSlurm = (details: NonNullable<Job["slurm"]>): string =>
  (["user", "account", "partition"] as const)
    .flatMap((name) => (details[name] ? [`${name} ${details[name]}`] : []))
    .join(", ");
