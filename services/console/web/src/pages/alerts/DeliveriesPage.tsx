import { POLL_MS, useGet } from "../../api/query";
import { humanize } from "../../format";
import { useSearchParam } from "../../router/searchParams";
import { Card } from "../../ui/Card";
import { Filter } from "../../ui/Form";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { usePagedList } from "../../ui/usePagedList";
import { AlertingLayout } from "./AlertingLayout";
import { DeliveryTable } from "./DeliveryTable";

const STATES = ["pending", "delivered", "failed"].map((state) => [state, humanize(state)] as const);

export default function DeliveriesPage() {
  const [receiver, setReceiver] = useSearchParam("receiver");
  const [state, setState] = useSearchParam("state");
  const receivers = useGet("/api/receivers").data?.items.map(({ name }) => name) ?? [];
  const [deliveries, more] = usePagedList("/api/deliveries", { receiver, state }, { pollMs: POLL_MS });
  const filters = (
    <>
      <Filter
        label="Receiver"
        all="All receivers"
        options={receivers}
        value={receiver}
        onChange={setReceiver}
      />
      <Filter label="State" all="Any state" options={STATES} value={state} onChange={setState} />
    </>
  );
  return (
    <AlertingLayout title="Deliveries" actions={filters}>
      <Card title="Newest first" flush>
        <QueryBoundary query={deliveries}>
          {({ items }) => <DeliveryTable deliveries={items} empty="No delivery matches." />}
        </QueryBoundary>
        {more}
      </Card>
    </AlertingLayout>
  );
}
