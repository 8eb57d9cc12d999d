import { useCustomerIds } from "../../api/clusters";
import { useGet } from "../../api/query";
import type { Usage } from "../../api/types";
import { quantity } from "../../format";
import { useSearchParam } from "../../router/searchParams";
import { Card } from "../../ui/Card";
import { Filter } from "../../ui/Form";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { type Column, Table } from "../../ui/Table";
import { recentMonths, ReportsLayout, useMonth } from "./ReportsLayout";

const COUNTS = {
  samples: "Samples",
  peak_active_series: "Peak series",
  log_bytes: "Log bytes",
  log_records: "Log lines",
  kernel_lines: "Kernel lines",
  events: "Events",
  spans: "Spans",
  queries: "Queries",
  throttled_requests: "Throttled",
};
type Count = keyof typeof COUNTS;

/** A customer or a day, and its rows. */
type Group = [string, Usage[]];

function total([, rows]: Group, count: Count): number {
  const values = rows.map((row) => row[count]);
  return count === "peak_active_series" ? Math.max(...values) : values.reduce((sum, value) => sum + value, 0);
}

const columns = (title: string): Column<Group>[] => [
  { title, value: ([name]) => name },
  ...(Object.keys(COUNTS) as Count[]).map((count, index): Column<Group> => ({
    title: COUNTS[count],
    numeric: true,
    minor: index > 2,
    value: (group) => total(group, count),
    cell: (group) => quantity(total(group, count), count === "log_bytes" ? "bytes" : "count"),
  })),
];

function lastDay(month: string): string {
  const [year = NaN, number = NaN] = month.split("-").map(Number);
  return `${month}-${new Date(Date.UTC(year, number, 0)).getUTCDate()}`;
}

export default function UsagePage() {
  const customers = useCustomerIds();
  const [customer, setCustomer] = useSearchParam("customer");
  const [month, setMonth] = useMonth();
  const usage = useGet("/api/usage", { query: { customer, start: `${month}-01`, end: lastDay(month) } });
  const filters = (
    <>
      <Filter
        label="Customer"
        all="All customers"
        options={customers}
        value={customer}
        onChange={setCustomer}
      />
      <Filter label="Month" options={recentMonths()} value={month} onChange={setMonth} />
    </>
  );
  return (
    <ReportsLayout title="Usage" actions={filters}>
      <Card title={customer ? "By day, in UTC" : "By customer"} flush>
        <QueryBoundary query={usage.superseded ? { loading: true } : usage}>
          {({ items }) => (
            <Table
              label="Usage"
              rows={[...Map.groupBy(items, (row) => (customer ? row.day : row.customer))]}
              columns={columns(customer ? "Day" : "Customer")}
              rowKey={([name]) => name}
              csv={["usage", customer, month].filter(Boolean).join("-")}
              empty="Nothing was sent or asked in this month."
            />
          )}
        </QueryBoundary>
      </Card>
    </ReportsLayout>
  );
}
