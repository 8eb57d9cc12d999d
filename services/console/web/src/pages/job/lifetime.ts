import type { TimeSpan } from "../../api/prometheus";
import type { Job } from "../../api/types";
import type { DashboardView } from "../../dashboard/view";
import { toMs } from "../../format";

/** A job's series may stop a few scrapes before it is last seen, which is itself known only to a minute. */
const LAST_SCRAPES_MS = 120_000;
/** A span whose length changed at each live tick would cut slow queries short. */
const ROUND_MS = 5 * 60_000;

export const hasEnded = ({ phase }: Job): boolean => !["running", "pending"].includes(phase);

/** The time in which an ended job's series can be relied on. */
export const runSpan = (job: Job): TimeSpan => ({
  start: toMs(job.started_at),
  end: toMs(job.last_seen_at) - LAST_SCRAPES_MS,
});

/** Its pods' stays that touch the range. When one ended is known only roughly. */
export const placementsIn = ({ pods = [] }: Job, { start }: TimeSpan) =>
  pods.filter(({ to }) => toMs(to) >= start - ROUND_MS);

/** The part of the range in which the job existed. The steps of a much longer range would miss the job. */
export function lifetime(job: Job, range: TimeSpan): Pick<DashboardView, "span" | "at" | "rangeEnd"> {
  const run = runSpan(job);
  // `started_at` is that of its latest run, and the earlier ones belong to it too.
  const first = (job.pods ?? []).reduce((time, { from }) => Math.min(time, toMs(from)), run.start);
  const end = hasEnded(job) ? Math.min(range.end, toMs(job.last_seen_at) + LAST_SCRAPES_MS) : range.end;
  const start = Math.max(range.start, end - Math.ceil((end - first) / ROUND_MS) * ROUND_MS);
  if (!(start < end)) return { span: range };
  const isOver = hasEnded(job) && Math.max(start, run.start) < run.end && run.end < end;
  return { span: { start, end }, at: isOver ? run.end : undefined, rangeEnd: range.end };
}
