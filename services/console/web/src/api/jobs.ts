import { POLL_MS, useGet } from "./query";
import type { Holder, Job, StallRecord } from "./types";

/** The jobs that are stalled or slowed now. Their phase does not tell, since their pods keep running. */
export const useStalledJobs = (cluster: string): StallRecord[] | undefined =>
  useGet("/api/jobs/stalls", { query: { cluster, ongoing: true, limit: 1000 } }, { pollMs: 5 * POLL_MS }).data
    ?.items;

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
