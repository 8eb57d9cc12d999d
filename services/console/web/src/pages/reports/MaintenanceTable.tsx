import type { ReactNode } from "react";

import type { Maintenance } from "../../api/types";
import { dateTime } from "../../format";
import { Chips } from "../../ui/KeyValueList";
import { type Column, Table } from "../../ui/Table";

const COLUMNS: Column<Maintenance>[] = [
  { title: "Reason", wrap: true, value: ({ reason }) => reason },
  { title: "Cluster", value: ({ cluster }) => cluster },
  { title: "Nodes", wrap: true, cell: ({ nodes }) => <Chips items={nodes} none="All nodes" /> },
  {
    title: "When",
    wrap: true,
    value: ({ starts_at, ends_at }) => `${dateTime(starts_at)} to ${dateTime(ends_at)}`,
  },
  { title: "Announced", minor: true, value: ({ announced_at }) => dateTime(announced_at) },
];

interface Props {
  rows: Maintenance[];
  empty: string;
  action?: (maintenance: Maintenance) => ReactNode;
}

export function MaintenanceTable({ action, ...table }: Props) {
  const columns = action ? [...COLUMNS, { title: "Action", cell: action }] : COLUMNS;
  return <Table stacked label="Announced maintenance" columns={columns} rowKey={({ id }) => id} {...table} />;
}
