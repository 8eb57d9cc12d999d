import { client } from "../../api/client";
import { POLL_MS } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { Silence } from "../../api/types";
import { ago, toMs } from "../../format";
import { useSearchParam } from "../../router/searchParams";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { ActionButton, Checkbox } from "../../ui/Form";
import { Chips } from "../../ui/KeyValueList";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { type Column, Table } from "../../ui/Table";
import { usePagedList } from "../../ui/usePagedList";
import { AlertingLayout } from "./AlertingLayout";
import { MaintenanceWindows } from "./MaintenanceWindows";
import { NewSilence } from "./NewSilence";

const hasEnded = ({ ends_at }: Silence) => toMs(ends_at) <= Date.now();

function when(silence: Silence): string {
  if (hasEnded(silence)) return `Ended ${ago(silence.ends_at)}`;
  return toMs(silence.starts_at) > Date.now()
    ? `Starts ${ago(silence.starts_at)}`
    : `Ends ${ago(silence.ends_at)}`;
}

const SILENCES: Column<Silence>[] = [
  {
    title: "Mutes",
    wrap: true,
    cell: ({ matchers, comment, customer }) => (
      <>
        <Chips items={matchers} /> {customer && <Badge>Only {customer}'s own receivers</Badge>}
        <p className="muted">{comment}</p>
      </>
    ),
  },
  { title: "Owner", minor: true, value: ({ owner }) => owner },
  { title: "When", value: ({ ends_at }) => toMs(ends_at), cell: when },
];
const END: Column<Silence> = {
  title: "Action",
  cell: (silence) =>
    !hasEnded(silence) && (
      <ActionButton
        action={() => client.DELETE("/api/silences/{id}", { params: { path: { id: silence.id } } })}
      >
        End now
      </ActionButton>
    ),
};

export default function SilencesPage() {
  const [isStaff, isOperator] = [useHasAccess("staff"), useHasAccess("any-operator")];
  const [expired, setExpired] = useSearchParam("expired");
  const [silences, more] = usePagedList(
    "/api/silences",
    { expired: Boolean(expired) },
    { pollMs: 5 * POLL_MS },
  );
  const actions = (
    <>
      <Checkbox
        label="Ended ones too"
        checked={Boolean(expired)}
        onChange={() => setExpired(expired ? "" : "1")}
      />
      {isOperator && <NewSilence label="Add silence" />}
    </>
  );
  return (
    <AlertingLayout title="Silences">
      <Card title="Once" actions={actions} flush>
        <QueryBoundary query={silences}>
          {({ items }) => (
            <Table
              stacked
              label="Silences"
              rows={items}
              columns={isOperator ? [...SILENCES, END] : SILENCES}
              rowKey={({ id }) => id}
              empty="Nothing is silenced."
            />
          )}
        </QueryBoundary>
        {more}
      </Card>
      {isStaff && <MaintenanceWindows />}
    </AlertingLayout>
  );
}
