import type { RepairCommand } from "../../api/types";
import { humanize } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { Badge, type Tone } from "../../ui/Badge";
import { type Column, Table } from "../../ui/Table";
import { ACTIONS } from "./names";

const TONES: Record<RepairCommand["state"], Tone> = {
  sent: "info",
  accepted: "good",
  refused: "critical",
  expired: "warning",
};
const NOTES: Partial<Record<RepairCommand["state"], string>> = {
  sent: "The controller has not answered yet.",
  expired: "The controller did not answer in time.",
};

export const commandName = (command: RepairCommand): string =>
  humanize(command.kind) + ("action" in command ? ` (${ACTIONS[command.action]})` : "");

export function CommandState({ command: { state, refusal } }: { command: RepairCommand }) {
  return (
    <>
      <Badge tone={TONES[state]}>{humanize(state)}</Badge> {refusal ?? NOTES[state]}
    </>
  );
}

const COLUMNS: Column<RepairCommand>[] = [
  { title: "Command", value: commandName },
  {
    title: "Node",
    wrap: true,
    value: ({ node }) => node,
    cell: ({ cluster, node }) => <Link to={links.node(cluster, node)}>{node}</Link>,
  },
  { title: "Cluster", minor: true, value: ({ cluster }) => cluster },
  { title: "By", minor: true, value: ({ by }) => by },
  {
    title: "Answer",
    wrap: true,
    value: ({ state }) => state,
    cell: (command) => <CommandState command={command} />,
  },
];

export function CommandTable({ commands }: { commands: RepairCommand[] }) {
  return (
    <Table
      label="Commands"
      rows={commands}
      columns={COLUMNS}
      rowKey={({ id }) => id}
      limit={10}
      empty="None was sent in the last day."
      stacked
    />
  );
}
