import { POLL_MS, useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { RuleFile } from "../../api/types";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { Card } from "../../ui/Card";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { type Column, Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { AlertingLayout } from "./AlertingLayout";

const rulesOf = ({ groups }: RuleFile) => groups.flatMap(({ rules }) => rules);

const COLUMNS: Column<RuleFile>[] = [
  {
    title: "File",
    value: ({ name }) => name,
    cell: ({ name }) => <Link to={links.ruleFile(name)}>{name}</Link>,
  },
  { title: "For", minor: true, value: ({ customer }) => customer ?? "The whole fleet" },
  {
    title: "Owner",
    minor: true,
    value: ({ owner, self_service }) => (self_service ? `${owner} (self-service)` : owner),
  },
  { title: "Rules", numeric: true, value: (file) => rulesOf(file).length },
  {
    title: "Firing",
    numeric: true,
    value: (file) => rulesOf(file).reduce((sum, { firing }) => sum + firing, 0),
  },
  {
    title: "In trouble",
    numeric: true,
    value: (file) => rulesOf(file).filter(({ troubles }) => troubles.length).length,
  },
  {
    title: "Changed",
    minor: true,
    value: (file) => file.updated_at,
    cell: (file) => <Time at={file.updated_at} />,
  },
];

export default function RulesPage() {
  const files = useGet("/api/rules", {}, { pollMs: 5 * POLL_MS });
  const add = useHasAccess("any-operator") && (
    <Link className="button primary" to="/alerts/new-rules">
      Add rule file
    </Link>
  );
  return (
    <AlertingLayout title="Rules" actions={add}>
      <Card title="Rule files" flush>
        <QueryBoundary query={files}>
          {({ items }) => (
            <Table
              label="Rule files"
              rows={items}
              columns={COLUMNS}
              rowKey={({ name }) => name}
              empty="There is no rule file."
            />
          )}
        </QueryBoundary>
      </Card>
    </AlertingLayout>
  );
}
