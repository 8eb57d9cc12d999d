import "./fleet.css";

import type { ReactNode } from "react";

import { headline, stateName } from "../api/incidents";
import type { Incident, Severity } from "../api/types";
import { humanize } from "../format";
import { Link } from "../router/Link";
import { links } from "../router/links";
import { Badge } from "../ui/Badge";
import { type Column, Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { SeverityBadge, StateBadge } from "./badges";

const SUMMARY: Column<Incident> = {
  title: "Incident",
  wrap: true,
  value: ({ summary }) => summary,
  cell: (incident) => (
    <>
      <Link to={links.incident(incident.id)}>{headline(incident)}</Link>{" "}
      {incident.test && <Badge>Test</Badge>}
      <small className="below">
        #{incident.id} · {incident.state !== "open" && `${stateName(incident)} · `}
        {incident.explanation}
      </small>
      <small className="below phone-only">
        {[incident.state === "open" && "Not acknowledged", incident.cluster, incident.assignee]
          .filter(Boolean)
          .join(" · ")}
      </small>
    </>
  ),
};

const RANKS: Record<Severity, number> = { critical: 1, warning: 2, info: 3 };

const SEVERITY: Column<Incident> = {
  title: "Severity",
  value: ({ severity }) => severity,
  rank: ({ severity }) => RANKS[severity],
  cell: ({ severity }) => <SeverityBadge severity={severity} />,
};

const SINCE: Column<Incident> = {
  title: "First seen",
  minor: true,
  value: ({ first_seen_at }) => first_seen_at,
  cell: ({ first_seen_at }) => <Time at={first_seen_at} />,
};

const DETAILS: Column<Incident>[] = [
  { title: "GPUs blocked", numeric: true, value: ({ blocks }) => blocks.gpus },
  {
    title: "Cluster",
    minor: true,
    value: ({ cluster }) => cluster,
    cell: ({ cluster, customer }) => (
      <>
        {cluster ?? "Several"}
        <small className="below">{customer}</small>
      </>
    ),
  },
  { title: "Action", minor: true, value: ({ action }) => humanize(action) },
  {
    title: "State",
    minor: true,
    value: ({ state, suspended }) => (suspended ? "suspended" : state),
    cell: (incident) => (
      <>
        <StateBadge incident={incident} />
        {incident.assignee && <small className="below">{incident.assignee}</small>}
      </>
    ),
  },
];

interface Props {
  label: string;
  incidents: Incident[];
  empty: ReactNode;
  /** For half a page. */
  brief?: boolean;
  limit?: number;
  csv?: string;
}

export function IncidentTable({ incidents, brief, ...table }: Props) {
  const columns = [SEVERITY, SUMMARY, ...(brief ? [] : DETAILS), SINCE];
  return <Table rows={incidents} rowKey={({ id }) => id} columns={columns} {...table} />;
}
