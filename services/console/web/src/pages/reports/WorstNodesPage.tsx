import { useCustomerIds } from "../../api/clusters";
import { useGet } from "../../api/query";
import type { Offender } from "../../api/types";
import { humanize } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { useSearchParam } from "../../router/searchParams";
import { Card } from "../../ui/Card";
import { Filter } from "../../ui/Form";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { type Column, Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { ReportsLayout } from "./ReportsLayout";

const PERIODS = ["7", "30", "90", "365"].map((days) => [days, `Last ${days} days`] as const);

const COLUMNS: Column<Offender>[] = [
  {
    title: "Node",
    wrap: true,
    value: ({ node }) => node,
    cell: ({ cluster, node }) => cluster && node && <Link to={links.node(cluster, node)}>{node}</Link>,
  },
  { title: "Cluster", minor: true, value: ({ cluster }) => cluster },
  { title: "Incidents", numeric: true, value: ({ incidents }) => incidents },
  { title: "Critical", numeric: true, value: ({ critical }) => critical },
  { title: "Action", minor: true, value: ({ action }) => humanize(action) },
  {
    title: "Last",
    minor: true,
    value: ({ last_at }) => last_at,
    cell: ({ last_at }) => <Time at={last_at} />,
  },
];
const GPU: Column<Offender> = {
  title: "GPU",
  wrap: true,
  value: ({ gpu }) => gpu,
  cell: ({ gpu }) => <span className="mono">{gpu}</span>,
};

export default function WorstNodesPage() {
  const customers = useCustomerIds();
  const [customer, setCustomer] = useSearchParam("customer");
  const [days, setDays] = useSearchParam("days", "30");
  const worst = useGet("/api/worst", { query: { customer, days, limit: 100 } });
  const filters = (
    <>
      <Filter
        label="Customer"
        all="All customers"
        options={customers}
        value={customer}
        onChange={setCustomer}
      />
      <Filter label="Period" options={PERIODS} value={days} onChange={setDays} />
    </>
  );
  const table = (title: string, rows: Offender[], columns: Column<Offender>[]) => (
    <Card title={title} flush>
      <Table
        label={title}
        rows={rows}
        columns={columns}
        rowKey={({ cluster, node, gpu }) => JSON.stringify([cluster, node, gpu])}
        limit={15}
        csv={`worst-${title.toLowerCase()}`}
        empty="None has had a fault in this period."
      />
    </Card>
  );
  return (
    <ReportsLayout title="Worst nodes" actions={filters}>
      <QueryBoundary query={worst}>
        {({ nodes, gpus }) => (
          <>
            {table("Nodes", nodes, COLUMNS)}
            {table("GPUs", gpus, [
              GPU,
              ...COLUMNS.map((column) => ({ ...column, minor: column.title !== "Node" })),
            ])}
          </>
        )}
      </QueryBoundary>
    </ReportsLayout>
  );
}
