import { client } from "../../api/client";
import { POLL_MS, useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { Rule } from "../../api/types";
import { ago } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { navigate } from "../../router/navigation";
import type { PageProps } from "../../router/Routes";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { CodeBlock } from "../../ui/CodeBlock";
import { DialogButton } from "../../ui/Dialog";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { type Column, Table } from "../../ui/Table";
import { RuleEditor } from "./RuleEditor";
import { clusterSummary, RuleProblems } from "./RuleProblems";

const COLUMNS: Column<Rule>[] = [
  {
    title: "Rule",
    wrap: true,
    value: ({ name }) => name,
    cell: ({ name, kind, expr, troubles }) => (
      <div className="stack tight">
        <span>
          <Link to={links.metrics(expr)}>{name}</Link> {kind === "recording" && <Badge>Recording</Badge>}
        </span>
        <code className="muted">{expr}</code>
        <RuleProblems troubles={troubles} />
      </div>
    ),
  },
  { title: "Pending", numeric: true, minor: true, value: ({ pending }) => pending },
  { title: "Firing", numeric: true, value: ({ firing }) => firing },
];

export default function RuleFilePage({ params: { name } }: PageProps<"name">) {
  const [isStaff, isOperator] = [useHasAccess("staff"), useHasAccess("operator")];
  const params = { path: { name } };
  const loaded = useGet("/api/rules/{name}", params, { pollMs: 2 * POLL_MS });
  const remove = async () => {
    await client.DELETE("/api/rules/{name}", { params });
    navigate("/alerts/rules");
  };
  const { data } = loaded;
  return (
    <Page
      title={name}
      crumbs={[
        ["Alerts", "/alerts"],
        ["Rules", "/alerts/rules"],
      ]}
      about={
        data &&
        `For ${data.customer ?? "the whole fleet"}.${data.owner && ` Owned by ${data.owner}.`} Revision ${data.revision}, ${ago(data.updated_at)}.`
      }
      actions={
        data &&
        isOperator && (
          <DialogButton label="Delete" title={`Delete ${name}`} submit="Delete" danger onSubmit={remove}>
            <p>Its rules stop, and their alerts resolve.</p>
          </DialogButton>
        )
      }
    >
      <QueryBoundary query={loaded}>
        {(file) => (
          <>
            {file.groups.map(({ name, interval, last_evaluation, waiting_for, rules }, index) => (
              <Card
                key={index}
                title={name}
                flush
                actions={
                  <span className="muted" title={waiting_for.join(", ")}>
                    Every {interval}, {last_evaluation ? `last ${ago(last_evaluation)}` : "not run yet"}
                    {waiting_for.length > 0 && `. Waiting for samples from ${clusterSummary(waiting_for)}`}
                  </span>
                }
              >
                <Table
                  label={`Rules of ${name}`}
                  rows={rules}
                  columns={COLUMNS}
                  rowKey={(rule) => rules.indexOf(rule)}
                  empty="It has no rule."
                />
              </Card>
            ))}
            {isStaff ? (
              <RuleEditor file={file} />
            ) : (
              file.text && <CodeBlock label="rule file" text={file.text} />
            )}
          </>
        )}
      </QueryBoundary>
    </Page>
  );
}
