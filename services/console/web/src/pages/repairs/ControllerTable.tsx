import { useHasAccess } from "../../api/session";
import type { RepairController } from "../../api/types";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { Badge } from "../../ui/Badge";
import { type Column, Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { ProposeButton } from "./ProposeButton";

const policy = ({ mode, drain_policy, takes_approvals, takes_proposals }: RepairController) =>
  `Mode ${mode}, drain ${drain_policy}, approvals ${takes_approvals ? "on" : "off"}, proposals ${takes_proposals ? "on" : "off"}`;

const urgency = ({ is_silent, warnings }: RepairController) => (is_silent ? 0 : warnings.length > 0 ? 1 : 2);

const COLUMNS: Column<RepairController>[] = [
  {
    title: "Cluster",
    value: ({ cluster }) => cluster,
    cell: ({ cluster }) => <Link to={links.cluster(cluster)}>{cluster}</Link>,
  },
  {
    title: "Last call",
    value: ({ seen_at }) => seen_at,
    cell: ({ is_silent, seen_at }) => (
      <>
        <Badge tone={is_silent ? "critical" : "good"}>{is_silent ? "Silent" : "Calling"}</Badge>{" "}
        <Time at={seen_at} />
      </>
    ),
  },
  {
    title: "Policy",
    wrap: true,
    cell: (controller) => (
      <>
        {policy(controller)}
        {controller.warnings.map((warning, index) => (
          <p key={index}>
            <Badge tone="warning">Warning</Badge> {warning}
          </p>
        ))}
      </>
    ),
  },
];
const PROPOSE: Column<RepairController> = {
  title: "Action",
  wrap: true,
  cell: (controller) => <ProposeButton controller={controller} />,
};

export function ControllerTable({ controllers }: { controllers: RepairController[] }) {
  return (
    <Table
      label="Controllers"
      rows={controllers.toSorted((a, b) => urgency(a) - urgency(b))}
      columns={useHasAccess("operator") ? [...COLUMNS, PROPOSE] : COLUMNS}
      rowKey={({ cluster }) => cluster}
      limit={10}
      empty="No remediation controller has called."
      stacked
    />
  );
}
