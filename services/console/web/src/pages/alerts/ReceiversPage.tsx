import { useState } from "react";

import { client, dataOf, tagged } from "../../api/client";
import { POLL_MS, useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { Receiver } from "../../api/types";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { Badge, Notice } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { DialogButton } from "../../ui/Dialog";
import { type Editor, nested, useEditor } from "../../ui/edit";
import { ActionButton, choice, OWN_READ, STAFF_READ, text } from "../../ui/Form";
import { Chips } from "../../ui/KeyValueList";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { SecretDialog } from "../../ui/SecretDialog";
import { type Column, Table } from "../../ui/Table";
import { AlertingLayout } from "./AlertingLayout";
import { FailureCauses, NotDelivered } from "./NotDelivered";
import { KINDS, NewReceiverFields, readReceiver, ReceiverFields, receiverValues } from "./ReceiverFields";

const columns = (isStaff: boolean): Column<Receiver>[] => [
  {
    title: "Receiver",
    wrap: true,
    value: ({ name }) => name,
    cell: ({ name, failure, customer, person, self_service, default: isDefault }) => (
      <span className="row">
        {isStaff ? <Link to={links.deliveries(name)}>{name}</Link> : name}
        {failure && <Badge tone="critical">Not delivered</Badge>}
        {isDefault && <Badge>Default</Badge>}
        {isStaff && customer && (
          <Badge>
            {self_service ? "Managed by" : "Only"} {customer}
          </Badge>
        )}
        {person && <span className="muted">for {person}</span>}
      </span>
    ),
  },
  { title: "Kind", value: ({ kind }) => KINDS.get(kind) },
  {
    title: "Sends to",
    minor: true,
    wrap: true,
    value: ({ origin, email }) => email?.to.join(", ") ?? origin,
  },
  {
    title: "Gets a copy of",
    minor: true,
    wrap: true,
    cell: ({ matchers, self_service }) => (
      <Chips items={matchers} none={self_service ? "Every alert" : undefined} />
    ),
  },
];

const readers = (isOwn: boolean) =>
  `${isOwn ? OWN_READ : STAFF_READ} Nobody is shown its keys again, or more of its URL than the host.`;

const editor = ({ name, self_service }: Receiver): Editor<Receiver> => ({
  title: `Edit ${name}`,
  readers: readers(self_service),
  read: () => tagged(client.GET("/api/receivers/{name}", { params: { path: { name } } })),
  values: receiverValues,
  save: ({ form, current, headers, patch }) =>
    client.PATCH("/api/receivers/{name}", {
      params: { path: { name } },
      headers,
      body: patch(readReceiver(form, current.kind)),
    }),
  fields: (values, { kind }) => <ReceiverFields kind={kind} values={values} isOwn={self_service} />,
});

const remover = (receiver: Receiver): Editor<Receiver> => ({
  ...editor(receiver),
  title: `Delete ${receiver.name}`,
  submit: "Delete",
  danger: true,
  readers: undefined,
  save: ({ current: { name }, headers }) =>
    client.DELETE("/api/receivers/{name}", { params: { path: { name } }, headers }),
  fields: () => <p>Pages that are still queued for it will fail.</p>,
});

export default function ReceiversPage() {
  const isStaff = useHasAccess("staff");
  const mayChange = useHasAccess(isStaff ? "admin" : "any-operator");
  const receivers = useGet("/api/receivers", {}, { pollMs: POLL_MS });
  const failures = receivers.data?.items.flatMap(({ failure }) => failure ?? []) ?? [];
  const [key, setKey] = useState<string>();
  const { open, dialog } = useEditor();
  const create = async (form: FormData) => {
    const kind = choice(form, "kind", [...KINDS]);
    const body = { name: text(form, "name"), kind, ...nested(readReceiver(form, kind)) };
    setKey((await dataOf(client.POST("/api/receivers", { body }))).signing_key ?? undefined);
  };
  const add = (
    <DialogButton
      label="Add receiver"
      className="primary"
      title="Add a receiver"
      submit="Save"
      readers={readers(!isStaff)}
      onSubmit={create}
    >
      <NewReceiverFields />
    </DialogButton>
  );
  const actions: Column<Receiver> = {
    title: "Actions",
    cell: (receiver) => (
      <div className="row">
        <ActionButton action={() => open(editor(receiver))}>Edit</ActionButton>
        <ActionButton action={() => open(remover(receiver))}>Delete</ActionButton>
      </div>
    ),
  };
  return (
    <AlertingLayout title="Receivers" actions={mayChange && add}>
      {failures.length > 0 && (
        <NotDelivered>
          <strong>Not delivered: these requests fail, and are still being tried.</strong>
          <FailureCauses failures={failures} />
        </NotDelivered>
      )}
      {isStaff && receivers.data?.items.every((receiver) => !receiver.default) && (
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
              columns={[...columns(isStaff), ...(mayChange ? [actions] : [])]}
              rowKey={({ name }) => name}
              empty="There is no receiver yet."
            />
          )}
        </QueryBoundary>
      </Card>
      {dialog}
      {key && <SecretDialog title="Signing key" secret={key} onClose={() => setKey(undefined)} />}
    </AlertingLayout>
  );
}
