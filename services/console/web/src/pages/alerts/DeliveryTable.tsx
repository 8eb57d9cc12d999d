import { useState } from "react";

import { client } from "../../api/client";
import { POLL_MS, useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { Delivery } from "../../api/types";
import { dateTime, humanize } from "../../format";
import { Badge } from "../../ui/Badge";
import { DescriptionList } from "../../ui/Card";
import { CodeBlock } from "../../ui/CodeBlock";
import { Dialog } from "../../ui/Dialog";
import { ActionButton } from "../../ui/Form";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";

const TONES = { pending: "warning", delivered: "good", failed: "critical" } as const;

export function DeliveryBadge({ state }: Pick<Delivery, "state">) {
  return <Badge tone={TONES[state]}>{humanize(state)}</Badge>;
}

const describeAttempt = ({ status, error }: Delivery["attempts"][number]) =>
  [status && `HTTP ${status}`, error].filter(Boolean).join(": ");

export function outcome({ attempts }: Delivery): string {
  const last = attempts.at(-1);
  return last ? describeAttempt(last) : "not tried yet";
}

export function DeliveryTable({ deliveries, empty }: { deliveries: Delivery[]; empty: string }) {
  const [opened, setOpened] = useState<number>();
  const page = (delivery: Delivery) => (
    <>
      {delivery.title}
      <p className="muted">
        <DeliveryBadge state={delivery.state} /> {humanize(delivery.reason)}, to {delivery.receiver}:{" "}
        {outcome(delivery)}
      </p>
    </>
  );
  return (
    <>
      <Table
        label="Deliveries"
        rows={deliveries}
        rowKey={({ id }) => id}
        empty={empty}
        columns={[
          { title: "Page", wrap: true, value: ({ title }) => title, cell: page },
          { title: "Attempts", minor: true, numeric: true, value: ({ attempt_count }) => attempt_count },
          {
            title: "Queued",
            minor: true,
            value: ({ id }) => id,
            cell: ({ queued_at }) => <Time at={queued_at} />,
          },
          { title: "More", cell: ({ id }) => <button onClick={() => setOpened(id)}>Details</button> },
        ]}
      />
      {opened !== undefined && (
        <Dialog title={`Delivery ${opened}`} wide onClose={() => setOpened(undefined)}>
          <DeliveryDetails id={opened} />
        </Dialog>
      )}
    </>
  );
}

function DeliveryDetails({ id }: { id: number }) {
  const isOperator = useHasAccess("operator");
  const params = { path: { id } };
  const loaded = useGet("/api/deliveries/{id}", params, { pollMs: POLL_MS });
  return (
    <QueryBoundary query={loaded}>
      {({ state, receiver, queued_at, attempts, next_attempt_at, body }) => (
        <>
          <DescriptionList
            items={[
              ["State", <DeliveryBadge state={state} />],
              ["Receiver", receiver],
              ["Queued", dateTime(queued_at)],
              [
                "Attempts",
                attempts.map((attempt, index) => (
                  <p key={index}>{`${dateTime(attempt.at)} ${describeAttempt(attempt)}`}</p>
                )),
              ],
              ["Next attempt", next_attempt_at && <Time at={next_attempt_at} />],
            ]}
          />
          <CodeBlock label="body" text={JSON.stringify(body, null, 2)} />
          {isOperator && (state !== "pending" || attempts.length > 0) && (
            <div className="row">
              <ActionButton action={() => client.POST("/api/deliveries/{id}/resend", { params })}>
                Send again
              </ActionButton>
            </div>
          )}
        </>
      )}
    </QueryBoundary>
  );
}
