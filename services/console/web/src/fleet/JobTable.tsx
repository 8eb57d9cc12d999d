import type { ReactNode } from "react";

import { describeSlurm } from "../api/jobs";
import type { Job, JobName, StallRecord } from "../api/types";
import { clock, humanize, number } from "../format";
import { Link } from "../router/Link";
import { links } from "../router/links";
import { Badge } from "../ui/Badge";
import { type Column, Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { PhaseBadge, stallTone } from "./badges";

const keyOf = ({ cluster, namespace, name }: JobName) => links.job(cluster, namespace, name);

interface Props {
  label: string;
  jobs: Job[];
  empty: ReactNode;
  /** Those that are stalled or slowed, which come first. */
  stalled: StallRecord[] | undefined;
  /** For half a page. */
  brief?: boolean;
  csv?: string;
}

function StallState({ stall: { state, lost_gpu_hours, time } }: { stall: StallRecord }) {
  return (
    <>
      <Badge tone={stallTone(state)}>{humanize(state)}</Badge>
      <small className="below">
        {number(lost_gpu_hours)} GPU-hours lost up to {clock(time)}
      </small>
    </>
  );
}

export function JobTable({ jobs, stalled = [], brief, ...table }: Props) {
  const stalls = new Map(stalled.map((stall) => [keyOf(stall), stall]));
  const stallOf = (job: Job) => stalls.get(keyOf(job));
  const details: Column<Job>[] = [
    { title: "Cluster", minor: true, value: ({ cluster }) => cluster },
    { title: "Kind", minor: true, value: ({ kind }) => kind },
    {
      title: "Started",
      minor: true,
      value: (job) => job.started_at,
      cell: (job) => <Time at={job.started_at} />,
    },
    { title: "Nodes", minor: true, numeric: true, value: ({ nodes }) => nodes.length },
  ];
  const columns: Column<Job>[] = [
    {
      title: "Job",
      wrap: true,
      value: ({ namespace, name }) => `${namespace}/${name}`,
      cell: (job) => (
        <>
          <Link to={keyOf(job)}>
            {job.namespace}/{job.name}
          </Link>
          {job.slurm && <small className="below">{describeSlurm(job.slurm)}</small>}
        </>
      ),
    },
    {
      title: "Phase",
      wrap: true,
      value: (job) => stallOf(job)?.state ?? job.phase,
      cell: (job) => {
        const stall = stallOf(job);
        return stall ? <StallState stall={stall} /> : <PhaseBadge phase={job.phase} />;
      },
    },
    ...(brief ? [] : details),
    { title: "GPUs", numeric: true, value: (job) => job.allocated_gpus },
  ];
  const rows = jobs.toSorted((a, b) => Number(stalls.has(keyOf(b))) - Number(stalls.has(keyOf(a))));
  return <Table rows={rows} rowKey={(job) => `${keyOf(job)} ${job.kind}`} columns={columns} {...table} />;
}
