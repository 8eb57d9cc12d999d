import "./repairs.css";

import type { ReactNode } from "react";

import { useHasAccess } from "../../api/session";
import type { NodeRepair, RepairCommand, RepairController } from "../../api/types";
import { humanize } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { Badge, type Tone } from "../../ui/Badge";
import { Chips } from "../../ui/KeyValueList";
import { type Column, Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { commandName, CommandState } from "./CommandTable";
import { ACTIONS, phaseName } from "./names";
import { RepairActions } from "./RepairActions";
import { Steps } from "./Steps";

/** The most urgent first. */
const STATUSES: Record<NodeRepair["status"], Tone | undefined> = {
  stuck: "critical",
  waiting: "warning",
  running: "repair",
  done: undefined,
};
const ATTENTION: Record<NonNullable<NodeRepair["attention"]>, string> = {
  escalated: "It needs a person.",
  needs_approval: "It has waited too long for approval.",
  not_started: "It has waited too long to start.",
  overdue: "It is overdue.",
  controller_silent: "Its controller has stopped calling.",
};

interface Props {
  repairs: NodeRepair[];
  /** Until they are known, no action is offered. */
  controllers?: RepairController[];
  /** Newest first. */
  commands?: RepairCommand[];
  empty: ReactNode;
}

export function RepairTable({ repairs, controllers, commands, empty }: Props) {
  const mayAct = useHasAccess("operator");
  const lastCommand = ({ cluster, uid }: NodeRepair) =>
    commands?.find((command) => command.cluster === cluster && "uid" in command && command.uid === uid);
  const columns: Column<NodeRepair>[] = [
    {
      title: "Status",
      value: ({ status }) => status,
      rank: ({ status }) => Object.keys(STATUSES).indexOf(status),
      cell: ({ status }) => <Badge tone={STATUSES[status]}>{humanize(status)}</Badge>,
    },
    { title: "Node", wrap: true, value: ({ node }) => node, cell: (repair) => <Place repair={repair} /> },
    {
      title: "Progress",
      wrap: true,
      value: ({ phase }) => phase,
      cell: (repair) => <Progress repair={repair} command={lastCommand(repair)} />,
    },
  ];
  const actions: Column<NodeRepair> = {
    title: "Actions",
    wrap: true,
    cell: (repair) =>
      controllers &&
      repair.status !== "done" && (
        <RepairActions
          repair={repair}
          controller={controllers.find(({ cluster }) => cluster === repair.cluster)}
        />
      ),
  };
  return (
    <div className="repairs">
      <Table
        label="Repairs"
        rows={repairs}
        columns={mayAct ? [...columns, actions] : columns}
        rowKey={({ id }) => id}
        empty={empty}
        stacked
      />
    </div>
  );
}

function Place({ repair: { customer, cluster, node, incident } }: { repair: NodeRepair }) {
  return (
    <>
      <Link to={links.node(cluster, node)}>{node}</Link>
      <p className="muted">
        {cluster} of {customer}
      </p>
      {incident != null && <Link to={links.incident(incident)}>Incident #{incident}</Link>}
    </>
  );
}

function Progress({ repair, command }: { repair: NodeRepair; command?: RepairCommand }) {
  const { status, phase, action, attempt, faults, attention, message, ticket, since, deadline } = repair;
  const isOpen = status !== "done";
  return (
    <div className="stack tight">
      <div className="row">
        <strong>{phaseName(phase)}</strong>
        {isOpen && repair.is_paused && <Badge tone="info">Paused</Badge>}
        {action && <Badge>{`${ACTIONS[action]}, attempt ${attempt}`}</Badge>}
        {faults.length > 0 && <Chips items={faults} />}
      </div>
      <p>
        {attention && <strong>{ATTENTION[attention]} </strong>}
        {message}
      </p>
      {ticket != null && <p>Ticket: {ticket}</p>}
      <p className="muted">
        {isOpen ? "This phase began" : "Ended"} <Time at={since} />
        {isOpen && deadline && (
          <>
            , deadline <Time at={deadline} />
          </>
        )}
      </p>
      {isOpen && command && (
        <p role="status">
          {commandName(command)}: <CommandState command={command} />
        </p>
      )}
      <Steps steps={repair.steps} />
    </div>
  );
}
