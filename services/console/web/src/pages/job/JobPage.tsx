import "../../fleet/fleet.css";

import { describeSlurm } from "../../api/jobs";
import { useGet } from "../../api/query";
import type { Job } from "../../api/types";
import { Dashboard } from "../../dashboard/Dashboard";
import { PhaseBadge } from "../../fleet/badges";
import { ago, plural, toMs } from "../../format";
import { job as kubernetesJob, slurmJob } from "../../panels/dashboards/job";
import { Link } from "../../router/Link";
import { links, spanParams } from "../../router/links";
import type { PageProps } from "../../router/Routes";
import { rangeParams, useTimeRange } from "../../router/timeRange";
import { Notice } from "../../ui/Badge";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { url } from "../../url";
import { hasEnded, lifetime, placementsIn, runSpan } from "./lifetime";
import { StallVerdict } from "./StallVerdict";

const DAY_MS = 86_400_000;

const distinct = (names: string[]) => [...new Set(names)].filter(Boolean).sort();

function describe({ kind, namespace, allocated_gpus: gpus, slurm }: Job): string {
  const size = gpus ? plural(gpus, "GPU") : "no GPU of its own";
  const parts = slurm ? ["Slurm job", size, describeSlurm(slurm)] : [`${kind} in ${namespace}`, size];
  return parts.filter(Boolean).join(", ");
}

export default function JobPage({ params }: PageProps<"cluster" | "namespace" | "name">) {
  const { cluster, namespace, name } = params;
  const range = useTimeRange();
  // A day back at least, so that a link to a job that has ended still finds it.
  const searched = rangeParams({ start: Math.min(range.start, range.end - DAY_MS), end: range.end });
  const job = useGet("/api/jobs/detail", { query: { cluster, namespace, name, ...searched } });
  const stall = useGet("/api/jobs/stall", { query: { cluster, namespace, name, time: searched.end } });
  const current = job.superseded ? undefined : job.data;
  const began = stall.data?.began_at;
  const annotations = began ? [{ time: toMs(began), tone: "critical" as const }] : [];

  // A live range shows something else tomorrow, and evidence must not.
  const fixed = url(links.job(cluster, namespace, name), spanParams(range));
  const share = range.live && (
    <Link className="button" to={fixed} title="Fixes the time range in the address, for sharing">
      Pin this time
    </Link>
  );
  return (
    <Page
      title={name}
      crumbs={[
        ["Jobs", "/jobs"],
        [cluster, links.cluster(cluster)],
      ]}
      badges={current && !stall.data?.stalled && <PhaseBadge phase={current.phase} />}
      about={current && describe(current)}
      actions={share}
      range={range}
    >
      <QueryBoundary query={job}>
        {(found) => {
          const placed = placementsIn(found, range);
          const [pods, nodes] = [
            distinct(placed.map(({ pod }) => pod)),
            distinct(placed.map(({ node }) => node)),
          ];
          const time = lifetime(found, range);
          return (
            <>
              {hasEnded(found) && <EndedNotice job={found} shown={time.at !== undefined} />}
              <QueryBoundary query={stall}>
                {(verdict) => <StallVerdict cluster={cluster} stall={verdict} />}
              </QueryBoundary>
              <Dashboard
                sections={(found.slurm ? slurmJob : kubernetesJob).sections}
                view={{
                  scope: found.slurm
                    ? { cluster, slurmJob: name, nodes }
                    : { cluster, namespace, pods, nodes },
                  ...time,
                  annotations,
                  suspect: stall.data?.node,
                }}
              />
            </>
          );
        }}
      </QueryBoundary>
    </Page>
  );
}

function EndedNotice({ job, shown }: { job: Job; shown: boolean }) {
  const { start, end } = runSpan(job);
  const run = url(links.job(job.cluster, job.namespace, job.name), spanParams({ start, end }));
  return (
    <Notice tone="info">
      This job was last seen {ago(job.last_seen_at)}. {shown && "The figures are those of its last minutes. "}
      {start < end && <Link to={run}>Show the time that it ran</Link>}
    </Notice>
  );
}
