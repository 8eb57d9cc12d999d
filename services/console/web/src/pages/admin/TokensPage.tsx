import { useState } from "react";

import { client, dataOf } from "../../api/client";
import { useClusterIds, useCustomerIds } from "../../api/clusters";
import { useGet } from "../../api/query";
import { shownName } from "../../api/session";
import type { Token } from "../../api/types";
import { humanize, toMs } from "../../format";
import { useSearchParam } from "../../router/searchParams";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { DialogButton } from "../../ui/Dialog";
import { Checkbox, choice, Field, Options, text } from "../../ui/Form";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { SecretDialog } from "../../ui/SecretDialog";
import { type Column, Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { AdminLayout } from "./AdminLayout";

const DAY_MS = 86_400_000;
const GRANTS = [
  ["viewer", "Viewer: reads"],
  ["operator", "Operator: also acts on incidents and alerts"],
  ["admin", "Admin: also changes settings"],
  ["ingest", "Ingest: sends one cluster's data"],
  ["remediation", "Remediation: for one cluster's repair controller"],
] as const;
const LIFETIMES = [
  ["", "Never"],
  ...[7, 30, 90, 365].map((days) => [String(days), `In ${days} days`] as const),
] as const;
const KINDS = {
  api: "API",
  ingest: "Ingest",
  remediation: "Remediation",
  session: "Browser session",
  sign_in: "Sign-in link",
};

const isActive = ({ revoked_at, expires_at }: Token) =>
  !revoked_at && (!expires_at || toMs(expires_at) > Date.now());

const isForCluster = (kind: string) => kind === "ingest" || kind === "remediation";

function grant(token: Token): string {
  if (token.kind === "ingest") return `Sends as ${token.cluster}`;
  if (token.kind === "remediation") return `Reports the repairs of ${token.cluster}`;
  return humanize(token.role) + (token.customer ? ` of ${token.customer}` : "");
}

function RevokeButton({ token }: { token: Token }) {
  if (!isActive(token)) return <Badge>{token.revoked_at ? "Revoked" : "Expired"}</Badge>;
  return (
    <DialogButton
      label="Revoke"
      title={`Revoke ${shownName(token.name)}`}
      submit="Revoke"
      danger
      onSubmit={() => client.DELETE("/api/tokens/{id}", { params: { path: { id: token.id } } })}
    >
      <p>Whatever uses it is refused from now on. To rotate a token, put its successor in place first.</p>
    </DialogButton>
  );
}

const COLUMNS: Column<Token>[] = [
  {
    title: "Token",
    wrap: true,
    value: ({ name }) => name,
    cell: (token) => (
      <>
        {shownName(token.name)}
        <p className="muted">{grant(token)}</p>
      </>
    ),
  },
  { title: "Kind", minor: true, value: ({ kind }) => KINDS[kind] },
  { title: "Id", minor: true, cell: ({ id }) => <span className="mono">{id}</span> },
  {
    title: "Issued",
    minor: true,
    value: (token) => token.created_at,
    cell: (token) => <Time at={token.created_at} />,
  },
  {
    title: "Last used",
    value: (token) => token.last_used_at,
    cell: ({ last_used_at }) =>
      last_used_at ? <Time at={last_used_at} /> : <span className="muted">Not seen</span>,
  },
  {
    title: "Expires",
    minor: true,
    value: (token) => token.expires_at,
    cell: ({ expires_at }) => (expires_at ? <Time at={expires_at} /> : "Never"),
  },
  { title: "Action", cell: (token) => <RevokeButton token={token} /> },
];

export default function TokensPage() {
  const tokens = useGet("/api/tokens");
  const [all, setAll] = useSearchParam("all");
  const [issued, setIssued] = useState<string>();
  const issue = async (form: FormData) => {
    const [role, days] = [choice(form, "grant", GRANTS), Number(text(form, "days"))];
    const common = {
      name: text(form, "name"),
      expires_at: days ? new Date(Date.now() + days * DAY_MS).toISOString() : null,
    };
    const body = isForCluster(role)
      ? { ...common, kind: role, cluster: text(form, "cluster") }
      : { ...common, kind: "api" as const, role, customer: text(form, "customer") || null };
    setIssued((await dataOf(client.POST("/api/tokens", { body }))).token);
  };
  const add = (
    <DialogButton
      label="Issue token"
      className="primary"
      title="Issue a token"
      submit="Issue"
      readers="Staff and the token's holder can read its name."
      onSubmit={issue}
    >
      <TokenFields />
    </DialogButton>
  );
  const toggle = (
    <Checkbox
      label="Revoked and expired too"
      checked={Boolean(all)}
      onChange={() => setAll(all ? "" : "1")}
    />
  );
  return (
    <AdminLayout title="Tokens" actions={add}>
      <Card title="Who has access" actions={toggle} flush>
        <QueryBoundary query={tokens}>
          {({ items }) => (
            <Table
              label="Tokens"
              rows={all ? items : items.filter(isActive)}
              columns={COLUMNS}
              rowKey={({ id }) => id}
              limit={25}
              empty="There is no token."
            />
          )}
        </QueryBoundary>
      </Card>
      {issued && <SecretDialog title="New token" secret={issued} onClose={() => setIssued(undefined)} />}
    </AdminLayout>
  );
}

function TokenFields() {
  const [role, setRole] = useState("viewer");
  const [customers, clusters] = [useCustomerIds(), useClusterIds()];
  return (
    <>
      <Field label="Name" hint="Whose it is. The audit log shows it.">
        <input name="name" required />
      </Field>
      <Field label="Grants">
        <select name="grant" value={role} onChange={({ target }) => setRole(target.value)}>
          <Options of={GRANTS} />
        </select>
      </Field>
      {(role === "viewer" || role === "operator") && (
        <Field
          label="Customer"
          hint={
            role === "operator" &&
            "A customer's operator changes only that customer's own rules, receivers and silences."
          }
        >
          <select name="customer">
            <Options of={[["", "All customers (staff)"], ...customers]} />
          </select>
        </Field>
      )}
      {isForCluster(role) && (
        <Field label="Cluster">
          <select name="cluster" required>
            <Options of={[["", "Choose one"], ...clusters]} />
          </select>
        </Field>
      )}
      <Field label="Expires">
        <select name="days">
          <Options of={LIFETIMES} />
        </select>
      </Field>
    </>
  );
}
