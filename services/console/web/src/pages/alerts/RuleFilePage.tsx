import { client, tagged } from "../../api/client";
import { hasStatus } from "../../api/errors";
import { POLL_MS, useApiQuery } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { Rule } from "../../api/types";
import { ago } from "../../format";
import { navigate } from "../../router/navigation";
import type { PageProps } from "../../router/Routes";
import { Badge, Notice } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { CodeBlock } from "../../ui/CodeBlock";
import { type Edit, EditButton } from "../../ui/edit";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { type Column, Table } from "../../ui/Table";
import { RuleEditor } from "./RuleEditor";
import { RuleLink } from "./RuleLink";
import { clusterSummary, RuleProblems } from "./RuleProblems";

const COLUMNS: Column<Rule>[] = [
  {
    title: "Rule",
    wrap: true,
    value: ({ name }) => name,
    cell: (rule) => (
      <div className="stack tight">
        <span>
          <RuleLink rule={rule}>{rule.name}</RuleLink> {rule.kind === "recording" && <Badge>Recording</Badge>}
        </span>
        <code className="muted">{rule.expr}</code>
        <RuleProblems troubles={rule.troubles} />
      </div>
    ),
  },
  { title: "Pending", numeric: true, minor: true, value: ({ pending }) => pending },
  { title: "Firing", numeric: true, value: ({ firing }) => firing },
];

export default function RuleFilePage({ params: { name } }: PageProps<"name">) {
  const [isStaff, isOperator] = [useHasAccess("staff"), useHasAccess("any-operator")];
  const params = { path: { name } };
  const read = (signal?: AbortSignal) => tagged(client.GET("/api/rules/{name}", { params, signal }));
  const loaded = useApiQuery(["/api/rules/{name}", "tagged", name], read, { pollMs: 2 * POLL_MS });
  const remove = async ({ headers }: Edit<unknown>) => {
    await client.DELETE("/api/rules/{name}", { params, headers });
    navigate("/alerts/rules");
  };
  const isGone = hasStatus(loaded.error, 404);
  const file = isGone ? undefined : loaded.data;
  const data = file?.value;
  // Staff edit their files and a customer its own. Staff may also delete a customer's.
  const isOwn = data ? data.self_service !== isStaff : isGone;
  const hasEditor = isOwn && (isStaff || isOperator);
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
        isOperator &&
        (isStaff || isOwn) && (
          <EditButton
            label="Delete"
            title={`Delete ${name}`}
            submit="Delete"
            danger
            read={read}
            values={({ text }) => ({ text: text ?? "" })}
            save={remove}
            fields={() => <p>Its rules stop, and their alerts resolve.</p>}
          />
        )
      }
    >
      <QueryBoundary query={{ ...loaded, data }}>
        {({ groups, warnings, text, self_service }) => (
          <>
            {warnings.map((warning) => (
              <Notice key={warning} tone="warning">
                {warning}
              </Notice>
            ))}
            {groups.map(({ name, global, interval, last_evaluation, waiting_for, rules }, index) => (
              <Card
                key={index}
                title={name}
                flush
                actions={
                  <span className="muted" title={waiting_for.join(", ")}>
                    Every {interval}
                    {global && " across clusters"},{" "}
                    {last_evaluation ? `last ${ago(last_evaluation)}` : "not run yet"}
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
            {!isOwn && (
              <p className="muted">Only {self_service ? "the customer" : "our staff"} can edit this file.</p>
            )}
            {!hasEditor && text && <CodeBlock label="rule file" text={text} />}
          </>
        )}
      </QueryBoundary>
      {hasEditor && <RuleEditor name={name} file={file} />}
    </Page>
  );
}
