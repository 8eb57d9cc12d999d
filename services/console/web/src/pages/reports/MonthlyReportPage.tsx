import { useGet } from "../../api/query";
import type { Report } from "../../api/types";
import { dateTime, humanize, number, plural, quantity } from "../../format";
import { useSearchParam } from "../../router/searchParams";
import { Notice } from "../../ui/Badge";
import { Card, Stat } from "../../ui/Card";
import { Filter } from "../../ui/Form";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { EmptyState } from "../../ui/status";
import { type Column, Table } from "../../ui/Table";
import { path, url } from "../../url";
import { recentMonths, ReportsLayout, useMonth } from "./ReportsLayout";

type Figures = Report["total"];
type Durations = Figures["time_to_repair"];

/** Rounded down, so that a month with an outage never reads 100%. */
const availability = (share?: number | null) =>
  share == null ? "-" : `${Math.floor(share * 1e5 + 1e-6) / 1e3}%`;

type Named = [string, Figures];

const figures = (title: string): Column<Named>[] => [
  { title, value: ([name]) => name },
  {
    title: "Availability",
    numeric: true,
    value: ([, row]) => row.availability,
    cell: ([, row]) => availability(row.availability),
  },
  { title: "GPU-hours", numeric: true, minor: true, value: ([, row]) => row.gpu_hours.total },
  { title: "Lost", numeric: true, value: ([, row]) => row.gpu_hours.unavailable },
  { title: "Unknown", numeric: true, minor: true, value: ([, row]) => row.gpu_hours.unknown },
  { title: "Allocated", numeric: true, minor: true, value: ([, row]) => row.gpu_hours.allocated },
  {
    title: "Allocated but idle",
    numeric: true,
    minor: true,
    value: ([, row]) => row.gpu_hours.allocated_idle,
  },
];

const STALLS: Column<Report["stalls"][number]>[] = [
  { title: "Job", wrap: true, value: ({ job }) => job },
  { title: "Began", minor: true, value: ({ began_at }) => dateTime(began_at) },
  { title: "Verdict", value: ({ verdict }) => humanize(verdict) },
  { title: "GPU-hours", numeric: true, value: ({ lost_gpu_hours }) => lost_gpu_hours },
];

export default function MonthlyReportPage() {
  const customers = useGet("/api/customers");
  const ids = customers.data?.items.map(({ id }) => id) ?? [];
  const [chosen, setCustomer] = useSearchParam("customer");
  const [month, setMonth] = useMonth();
  const customer = chosen || ids[0];
  const exported = (id: string, format: string) => url(path`/api/customers/${id}/report`, { month, format });
  const actions = customer && (
    <>
      <Filter label="Customer" options={ids} value={customer} onChange={setCustomer} />
      <Filter label="Month" options={recentMonths()} value={month} onChange={setMonth} />
      <a className="button" href={exported(customer, "html")} target="_blank" rel="noreferrer">
        Printable page
      </a>
      <a className="button" href={exported(customer, "csv")} download>
        Export CSV
      </a>
    </>
  );
  return (
    <ReportsLayout title="Monthly report" actions={actions}>
      <QueryBoundary query={customers}>
        {() =>
          customer ? (
            <MonthlyReport key={`${customer} ${month}`} customer={customer} month={month} />
          ) : (
            <EmptyState title="There is no customer yet." />
          )
        }
      </QueryBoundary>
    </ReportsLayout>
  );
}

function MonthlyReport({ customer, month }: { customer: string; month: string }) {
  const report = useGet("/api/customers/{id}/report", { path: { id: customer }, query: { month } });
  const median = (title: string, { incidents, median_seconds }: Durations) => (
    <Stat title={title} note={`median of ${plural(incidents, "incident")}`}>
      {quantity(median_seconds, "seconds")}
    </Stat>
  );
  return (
    <QueryBoundary query={report}>
      {({ until, simulated, total, clusters, days, stalls }) => (
        <>
          {simulated && <Notice tone="info">Some of this customer's telemetry is simulated.</Notice>}
          <div className="stats">
            <Stat title="Availability" note="of the time that is known">
              {availability(total.availability)}
            </Stat>
            <Stat title="GPU-hours" note={`${number(total.gpu_hours.unknown)} unknown`}>
              {number(total.gpu_hours.total)}
            </Stat>
            <Stat title="Lost to faults" note="GPU-hours">
              {number(total.gpu_hours.unavailable)}
            </Stat>
            <Stat title="Allocated but idle" note={`of ${number(total.gpu_hours.allocated)} GPU-hours`}>
              {number(total.gpu_hours.allocated_idle)}
            </Stat>
            {median("Time to acknowledge", total.time_to_acknowledge)}
            {median("Time to repair", total.time_to_repair)}
          </div>
          <Card
            title="By cluster"
            actions={<span className="muted">Counted up to {dateTime(until)}</span>}
            flush
          >
            <Table
              label="By cluster"
              rows={Object.entries(clusters)}
              columns={figures("Cluster")}
              rowKey={([name]) => name}
              empty="It has no cluster."
            />
          </Card>
          <div className="columns even">
            <Card title="By cause" flush>
              <Table
                label="By cause"
                rows={Object.keys({ ...total.lost_gpu_hours_by_blame, ...total.incidents_by_blame })}
                rowKey={(blame) => blame}
                empty="There was no incident."
                columns={[
                  { title: "Cause", value: humanize },
                  {
                    title: "Incidents",
                    numeric: true,
                    value: (blame) => total.incidents_by_blame[blame] ?? 0,
                  },
                  {
                    title: "Lost GPU-hours",
                    numeric: true,
                    value: (blame) => total.lost_gpu_hours_by_blame[blame] ?? 0,
                  },
                ]}
              />
            </Card>
            <Card title="Stalled jobs" flush>
              <Table
                label="Stalled jobs"
                rows={stalls}
                columns={STALLS}
                rowKey={(stall) => stalls.indexOf(stall)}
                limit={10}
                empty="No job stalled."
              />
            </Card>
          </div>
          <Card title="By day, in UTC" flush>
            <Table
              label="By day"
              rows={Object.entries(days)}
              columns={figures("Day")}
              rowKey={([day]) => day}
              empty="Nothing was recorded in this month."
            />
          </Card>
        </>
      )}
    </QueryBoundary>
  );
}
