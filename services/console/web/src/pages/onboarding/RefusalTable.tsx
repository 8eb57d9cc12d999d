import type { ReactNode } from "react";

import type { Refusal } from "../../api/types";
import { humanize } from "../../format";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";

export const isUnlisted = ({ reason, claim }: Refusal, cluster?: string): boolean =>
  ["unlisted_address", "address_changed"].includes(reason) || (reason === "false_claim" && claim === cluster);

/** The server's advice, with its commands set as code. */
export const TextWithCode = ({ text }: { text: string }) =>
  text.split("`").map((piece, index) => (index % 2 ? <code key={index}>{piece}</code> : piece));

interface Props {
  refusals: Refusal[];
  empty: string;
  action: (refusal: Refusal) => ReactNode;
}

export function RefusalTable({ refusals, empty, action }: Props) {
  const why = (refusal: Refusal) => (
    <div className="stack tight">
      <div className="row">
        <strong>{humanize(refusal.reason)}</strong>
        <code>{refusal.address}</code>
        {action(refusal)}
      </div>
      {refusal.claim && (
        <span>
          It says it is <code>{refusal.claim}</code>
        </span>
      )}
      {refusal.message && !isUnlisted(refusal) && <span>{refusal.message}</span>}
      <span className="muted">
        <TextWithCode text={refusal.remedy.charAt(0).toUpperCase() + refusal.remedy.slice(1)} />
      </span>
    </div>
  );
  return (
    <Table
      label="Refusals"
      rows={refusals}
      rowKey={({ reason, signal, address, claim }) => JSON.stringify([reason, signal, address, claim])}
      empty={empty}
      limit={10}
      columns={[
        { title: "Refused", wrap: true, value: ({ reason }) => reason, cell: why },
        { title: "Signal", minor: true, value: ({ signal }) => humanize(signal) },
        { title: "Requests", minor: true, numeric: true, value: ({ requests }) => requests },
        { title: "Last", value: ({ last_at }) => last_at, cell: ({ last_at }) => <Time at={last_at} /> },
      ]}
    />
  );
}
