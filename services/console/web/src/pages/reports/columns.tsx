/** The columns of a report's tables. */

import type { Episode, Figures, Report } from "../../api/types";
import { describeCorrection } from "../../fleet/corrections";
import { dateTime, humanize, number, plural } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import type { Column } from "../../ui/Table";
import { lostHours, percent, unknownCosts } from "./figures";

const EPISODES_SHOWN = 3;

type Named = [string, Figures];

const hours = (title: string, kind: keyof Figures["gpu_hours"]): Column<Named> => ({
  title,
  numeric: true,
  minor: true,
  value: ([, row]) => row.gpu_hours[kind],
});

export const figures = (title: string): Column<Named>[] => [
  { title, value: ([name]) => name },
  {
    title: "Availability",
    numeric: true,
    value: ([, row]) => row.availability,
    cell: ([, row]) => (
      <>
        {percent(row.availability)}
        {Boolean(row.unknown_share) && (
          <small className="below">{percent(row.availability_at_worst)} at worst</small>
        )}
      </>
    ),
  },
  hours("GPU-hours", "total"),
  {
    title: "Lost",
    numeric: true,
    value: ([, row]) => row.gpu_hours.unavailable,
    cell: ([, row]) => lostHours(row.gpu_hours.unavailable, unknownCosts(row)),
  },
  hours("Unknown", "unknown"),
  hours("Maintenance", "maintenance"),
  hours("Allocated", "allocated"),
  hours("Allocated but idle", "allocated_idle"),
];

export function causes(total: Figures): Column<string>[] {
  const lost = (blame: string) => total.lost_gpu_hours_by_blame[blame] ?? 0;
  return [
    { title: "Cause", value: humanize },
    { title: "Incidents", numeric: true, value: (blame) => total.incidents_by_blame[blame] ?? 0 },
    {
      title: "Lost GPU-hours",
      numeric: true,
      value: lost,
      cell: (blame) => lostHours(lost(blame), total.incidents_of_unknown_cost_by_blame[blame] ?? 0),
    },
  ];
}

function episodeList(episodes: Episode[]) {
  if (episodes.length === 0) return "-";
  const lines = episodes.map(({ began_at, ended_at, cordoned }, index) => (
    <div key={index}>
      {cordoned && "Cordoned "}
      {dateTime(began_at)} to {ended_at ? dateTime(ended_at) : "now"}
    </div>
  ));
  if (lines.length <= EPISODES_SHOWN) return lines;
  return (
    <details>
      <summary>{plural(lines.length, "episode")}</summary>
      {lines}
    </details>
  );
}

export const INCIDENTS: Column<Report["incidents"][number]>[] = [
  {
    title: "Incident",
    wrap: true,
    value: ({ id }) => id,
    cell: ({ id, summary, correction }) => (
      <>
        <Link to={links.incident(id)}>
          #{id} {summary}
        </Link>
        {correction && (
          <p>
            <strong>Corrected.</strong> {describeCorrection(correction)} Reason: {correction.reason}
          </p>
        )}
      </>
    ),
  },
  {
    title: "Node",
    minor: true,
    value: ({ node }) => node,
    cell: ({ cluster, node }) => (
      <>
        {node ? <Link to={links.node(cluster, node)}>{node}</Link> : "-"}
        <small className="below">{cluster}</small>
      </>
    ),
  },
  { title: "Cause", minor: true, value: ({ blame }) => humanize(blame) },
  { title: "Episodes", minor: true, cell: ({ episodes }) => episodeList(episodes) },
  {
    title: "Lost GPU-hours",
    numeric: true,
    value: ({ lost_gpu_hours }) => lost_gpu_hours,
    cell: ({ lost_gpu_hours }) => (lost_gpu_hours == null ? "unknown" : number(lost_gpu_hours)),
  },
];

export const STALLS: Column<Report["stalls"][number]>[] = [
  { title: "Job", wrap: true, value: ({ job }) => job },
  { title: "Began", minor: true, value: ({ began_at }) => dateTime(began_at) },
  { title: "Verdict", value: ({ verdict }) => humanize(verdict) },
  { title: "GPU-hours", numeric: true, value: ({ lost_gpu_hours }) => lost_gpu_hours },
];

export const allocations = (title: string): Column<Report["jobs"][number]>[] => [
  { title, wrap: true, value: ({ name }) => name },
  { title: "Cluster", minor: true, value: ({ cluster }) => cluster },
  { title: "Allocated", numeric: true, value: ({ allocated_gpu_hours }) => allocated_gpu_hours },
  { title: "Idle", numeric: true, value: ({ idle_gpu_hours }) => idle_gpu_hours },
];
