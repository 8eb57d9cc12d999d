import "../../fleet/fleet.css";

import { url } from "../../api/client";
import type { JobDetail, Stall } from "../../api/jobs";
import { useGet } from "../../api/load";
import { Dashboard } from "../../dashboard/Dashboard";
import { PhaseBadge } from "../../fleet/badges";
import { ago, plural, toMs } from "../../format";
import { job as dashboard } from "../../panels/dashboards/job";
import { links, spanParams } from "../../shell/links";
import { Page } from "../../shell/Page";
import { rangeParams, useRange } from "../../shell/range";
import { Link } from "../../shell/router";
import type { PageProps } from "../../shell/routes";
import { Notice } from "../../ui/Badge";
import { Load } from "../../ui/State";
import { hasEnded, lifetime, ran } from "./lifetime";
import { StallVerdict } from "./StallVerdict";

const DAY_MS = 86_400_000;

const distinct = (names: string[]) => [...new Set(names)].filter(Boolean).sort();

export default function JobPage({ params }: PageProps<"cluster" | "namespace" | "name">) {
  const { cluster, namespace, name } = params;
  const range = useRange();
  // A day back at least, so that a link to a job that has ended still finds it.
  const searched = rangeParams({ start: Math.min(range.start, range.end - DAY_MS), end: range.end });
  const job = useGet<JobDetail>("/api/jobs/detail", { ...params, ...searched });
  const stall = useGet<Stall>("/api/jobs/stall", { ...params, time: searched.end });
  const began = stall.data?.began_at;
  const marks = began ? [{ time: toMs(began), tone: "critical" as const }] : [];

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
      badges={job.data && !stall.data?.stalled && <PhaseBadge phase={job.data.phase} />}
      about={
        job.data &&
        `${job.data.kind} in ${namespace}, ${job.data.gpus ? plural(job.data.gpus, "GPU") : "no GPU of its own"}`
      }
      actions={share}
      range={range}
    >
      <Load from={job}>
        {(found) => {
          const placed = found.pods ?? [];
          const [pods, nodes] = [
            distinct(placed.map(({ pod }) => pod)),
            distinct(placed.map(({ node }) => node)),
          ];
          const time = lifetime(found, range);
          return (
            <>
              {hasEnded(found) && <Ended job={found} shown={time.at !== undefined} />}
              <Load from={stall}>{(verdict) => <StallVerdict cluster={cluster} stall={verdict} />}</Load>
              <Dashboard
                sections={dashboard.sections}
                view={{
                  scope: { cluster, namespace, pods, nodes },
                  ...time,
                  marks,
                  suspect: stall.data?.node,
                }}
              />
            </>
          );
        }}
      </Load>
    </Page>
  );
}

function Ended({ job, shown }: { job: JobDetail; shown: boolean }) {
  const { start, end } = ran(job);
  const run = url(links.job(job.cluster, job.namespace, job.name), spanParams({ start, end }));
  return (
    <Notice tone="info">
      This job was last seen {ago(job.last_seen_at)}. {shown && "The figures are those of its last minutes. "}
      {start < end && <Link to={run}>Show the time that it ran</Link>}
    </Notice>
  );
}
