import { useState } from "react";

import { client, dataOf } from "../../api/client";
import { useCustomerIds } from "../../api/clusters";
import { POLL_MS, useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { Receiver } from "../../api/types";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { Badge, Notice } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { DialogButton } from "../../ui/Dialog";
import { Checkbox, choice, Field, lines, Options, text } from "../../ui/Form";
import { Chips } from "../../ui/KeyValueList";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { SecretDialog } from "../../ui/SecretDialog";
import { type Column, Table } from "../../ui/Table";
import { AlertingLayout } from "./AlertingLayout";
import { MatchersField } from "./MatchersField";
import { FailureCauses, NotDelivered } from "./NotDelivered";

const KINDS = new Map<Receiver["kind"], string>([
  ["webhook", "Webhook"],
  ["slack", "Slack"],
  ["pagerduty", "PagerDuty"],
  ["alertmanager", "Alertmanager"],
  ["heartbeat", "Heartbeat"],
]);

const COLUMNS: Column<Receiver>[] = [
  {
    title: "Receiver",
    wrap: true,
    value: ({ name }) => name,
    cell: (receiver) => (
      <span className="row">
        <Link to={links.deliveries(receiver.name)}>{receiver.name}</Link>
        {receiver.failure && <Badge tone="critical">Not delivered</Badge>}
        {receiver.default && <Badge>Default</Badge>}
        {receiver.customer && <Badge>Only {receiver.customer}</Badge>}
      </span>
    ),
  },
  { title: "Kind", value: ({ kind }) => KINDS.get(kind) },
  { title: "Host", minor: true, value: ({ origin }) => origin },
  { title: "Gets a copy of", minor: true, wrap: true, cell: ({ matchers }) => <Chips items={matchers} /> },
];

function readReceiver(form: FormData, name: string, kind: Receiver["kind"]) {
  const optional = ["url", "customer", "secret", "routing_key", "bearer_token", "interval"];
  return {
    name,
    kind,
    default: form.has("default"),
    send_resolved: form.has("send_resolved"),
    matchers: lines(form, "matchers"),
    ...Object.fromEntries(optional.map((field) => [field, text(form, field) || null])),
  };
}

export default function ReceiversPage() {
  const isAdmin = useHasAccess("admin");
  const receivers = useGet("/api/receivers", {}, { pollMs: POLL_MS });
  const failures = receivers.data?.items.flatMap(({ failure }) => failure ?? []) ?? [];
  const [key, setKey] = useState<string>();
  const create = async (form: FormData) =>
    setKey(
      (
        await dataOf(
          client.POST("/api/receivers", {
            body: readReceiver(form, text(form, "name"), choice(form, "kind", [...KINDS])),
          }),
        )
      ).signing_key ?? undefined,
    );
  const add = (
    <DialogButton
      label="Add receiver"
      className="primary"
      title="Add a receiver"
      submit="Save"
      onSubmit={create}
    >
      <ReceiverFields />
    </DialogButton>
  );
  const columns = isAdmin
    ? [...COLUMNS, { title: "Actions", cell: (old: Receiver) => <ReceiverActions old={old} /> }]
    : COLUMNS;
  return (
    <AlertingLayout title="Receivers" actions={isAdmin && add}>
      {failures.length > 0 && (
        <NotDelivered>
          <strong>Not delivered: these requests fail, and are still being tried.</strong>
          <FailureCauses failures={failures} />
        </NotDelivered>
      )}
      {receivers.data?.items.every((receiver) => !receiver.default) && (
        <Notice tone="warning">
          No receiver is a default one, so an alert that no route sends anywhere pages nobody.
        </Notice>
      )}
      <Card title="Where pages go" flush>
        <QueryBoundary query={receivers}>
          {({ items }) => (
            <Table
              label="Receivers"
              rows={items}
              columns={columns}
              rowKey={({ name }) => name}
              empty="There is no receiver yet."
            />
          )}
        </QueryBoundary>
      </Card>
      {key && <SecretDialog title="Signing key" secret={key} onClose={() => setKey(undefined)} />}
    </AlertingLayout>
  );
}

function ReceiverActions({ old }: { old: Receiver }) {
  const params = { path: { name: old.name } };
  return (
    <div className="row">
      <DialogButton
        label="Edit"
        title={`Edit ${old.name}`}
        submit="Save"
        onSubmit={(form) =>
          client.PUT("/api/receivers/{name}", { params, body: readReceiver(form, old.name, old.kind) })
        }
      >
        <ReceiverFields old={old} />
      </DialogButton>
      <DialogButton
        label="Delete"
        title={`Delete ${old.name}`}
        submit="Delete"
        danger
        onSubmit={() => client.DELETE("/api/receivers/{name}", { params })}
      >
        <p>Pages that are still queued for it will fail.</p>
      </DialogButton>
    </div>
  );
}

function ReceiverFields({ old }: { old?: Receiver }) {
  const [kind, setKind] = useState<string>(old?.kind ?? "webhook");
  const customers = useCustomerIds();
  const [customer, setCustomer] = useState(old?.customer ?? "");
  const secret = (name: string, label: string, hint?: string) => (
    <Field label={label} hint={old ? "Left empty, it stays as it is." : hint}>
      <input name={name} autoComplete="off" spellCheck={false} />
    </Field>
  );
  return (
    <>
      {!old && (
        <>
          <Field label="Name">
            <input name="name" required placeholder="on-call" />
          </Field>
          <Field label="Kind">
            <select name="kind" value={kind} onChange={({ target }) => setKind(target.value)}>
              <Options of={[...KINDS]} />
            </select>
          </Field>
        </>
      )}
      {secret(
        "url",
        "URL",
        kind === "pagerduty" ? "Left empty, it is PagerDuty's own." : "Only its host is shown again.",
      )}
      {kind === "pagerduty" && secret("routing_key", "Integration key")}
      {kind === "webhook" && secret("secret", "Signing key", "Left empty, one is made.")}
      {!["slack", "pagerduty"].includes(kind) && secret("bearer_token", "Bearer token", "Optional.")}
      {kind === "heartbeat" ? (
        <Field label="Interval">
          <input name="interval" defaultValue={old?.interval ?? "1m"} />
        </Field>
      ) : (
        <>
          <Checkbox
            name="default"
            label="Default: it gets what no route sends elsewhere"
            defaultChecked={old?.default}
          />
          <Checkbox
            name="send_resolved"
            label="Tell it of resolutions"
            defaultChecked={old?.send_resolved ?? true}
          />
          <MatchersField
            matchers={old?.matchers}
            hint="It gets a copy of what matches, whatever the routes say."
          />
          <Field label="Customer">
            <select name="customer" value={customer} onChange={({ target }) => setCustomer(target.value)}>
              <Options
                of={[["", "Any customer's alerts"], ...new Set([customer, ...customers].filter(Boolean))]}
              />
            </select>
          </Field>
        </>
      )}
    </>
  );
}
