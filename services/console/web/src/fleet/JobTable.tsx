import type { ReactNode } from "react";

import type { Job, JobName } from "../api/types";
import { Link } from "../router/Link";
import { links } from "../router/links";
import { Badge } from "../ui/Badge";
import { type Column, Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { PhaseBadge } from "./badges";

const keyOf = ({ cluster, namespace, name }: JobName) => links.job(cluster, namespace, name);

interface Props {
  label: string;
  jobs: Job[];
  empty: ReactNode;
  /** Those that are stalled now, which come first. */
  stalled: JobName[] | undefined;
  /** For half a page. */
  brief?: boolean;
  csv?: string;
}

export function JobTable({ jobs, stalled = [], brief, ...table }: Props) {
  const keys = new Set(stalled.map(keyOf));
  const isStalled = (job: Job) => keys.has(keyOf(job));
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
        <Link to={keyOf(job)}>
          {job.namespace}/{job.name}
        </Link>
      ),
    },
    {
      title: "Phase",
      value: (job) => (isStalled(job) ? "stalled" : job.phase),
      cell: (job) =>
        isStalled(job) ? <Badge tone="critical">Stalled</Badge> : <PhaseBadge phase={job.phase} />,
    },
    ...(brief ? [] : details),
    { title: "GPUs", numeric: true, value: ({ gpus }) => gpus },
  ];
  const rows = jobs.toSorted((a, b) => Number(isStalled(b)) - Number(isStalled(a)));
  return <Table rows={rows} rowKey={(job) => `${keyOf(job)} ${job.kind}`} columns={columns} {...table} />;
}
