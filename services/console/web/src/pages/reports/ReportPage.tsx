import type { ComponentProps } from "react";

import { useGet } from "../../api/query";
import type { Report } from "../../api/types";
import { toMs } from "../../format";
import { useSearchParam } from "../../router/searchParams";
import { Notice } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { downloadFrom } from "../../ui/download";
import { ActionButton, Filter } from "../../ui/Form";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { EmptyState } from "../../ui/status";
import { Table } from "../../ui/Table";
import { path, url } from "../../url";
import { allocations, causes, figures, INCIDENTS, STALLS } from "./columns";
import { MaintenanceTable } from "./MaintenanceTable";
import { type Period, PeriodPicker, usePeriod } from "./PeriodPicker";
import { ReportsLayout } from "./ReportsLayout";
import { ReportSummary } from "./ReportSummary";

const DAY_MS = 86_400_000;

const useReport = (customer: string | undefined, period: Period) =>
  useGet(
    "/api/customers/{id}/report",
    { path: { id: customer ?? "" }, query: period },
    { enabled: Boolean(customer) },
  );

export default function ReportPage() {
  const customers = useGet("/api/customers");
  const ids = customers.data?.items.map(({ id }) => id) ?? [];
  const [chosen, setCustomer] = useSearchParam("customer");
  const period = usePeriod();
  const customer = chosen || ids[0];
  const report = useReport(customer, period);
  const exported = (id: string, format: string) =>
    url(path`/api/customers/${id}/report`, { ...period, format });
  const actions = customer && (
    <>
      <Filter label="Customer" options={ids} value={customer} onChange={setCustomer} />
      <PeriodPicker period={period} />
      {/* A new tab cannot say why it failed, so the link is offered only for a report that can be read. */}
      {report.data && !report.error && (
        <a className="button" href={exported(customer, "html")} target="_blank" rel="noreferrer">
          Printable page
        </a>
      )}
      <ActionButton
        action={() =>
          downloadFrom(
            exported(customer, "csv"),
            `${["report", customer, ...Object.values(period)].filter(Boolean).join("-")}.csv`,
          )
        }
      >
        Export CSV
      </ActionButton>
    </>
  );
  return (
    <ReportsLayout title="Report" actions={actions}>
      <QueryBoundary query={customers}>
        {() =>
          customer ? (
            <CustomerReport key={exported(customer, "json")} customer={customer} period={period} />
          ) : (
            <EmptyState title="There is no customer yet." />
          )
        }
      </QueryBoundary>
    </ReportsLayout>
  );
}

/** `until` is the present even for a period that is still to come. */
function counted({ from, to, until }: Report): string {
  if (toMs(until) <= toMs(from)) return "Nothing is counted yet.";
  if (toMs(until) >= toMs(to) + DAY_MS) return `Counted up to the end of ${to}.`;
  return `Counted up to ${until.slice(0, 16).replace("T", " ")} UTC.`;
}

function CustomerReport({ customer, period }: { customer: string; period: Period }) {
  const query = useReport(customer, period);
  return (
    <QueryBoundary query={query}>
      {(report) => (
        <>
          <p className="muted">
            {report.from} to {report.to}, in UTC. {counted(report)}
          </p>
          {report.simulated && <Notice tone="info">Some of this customer's telemetry is simulated.</Notice>}
          <ReportSummary report={report} />
          <ReportTables report={report} />
        </>
      )}
    </QueryBoundary>
  );
}

function TableCard<Row>({ note, ...table }: { note?: string } & ComponentProps<typeof Table<Row>>) {
  return (
    <Card title={table.label} actions={note && <span className="muted">{note}</span>} flush>
      <Table {...table} />
    </Card>
  );
}

function ReportTables({ report }: { report: Report }) {
  const { total, clusters, days, incidents, maintenance, stalls, namespaces, jobs } = report;
  const blames = Object.keys({
    ...total.lost_gpu_hours_by_blame,
    ...total.incidents_by_blame,
    ...total.incidents_of_unknown_cost_by_blame,
  });
  const idle = (by: string, rows: Report["jobs"]) => (
    <TableCard
      label={`Idle GPU-hours by ${by.toLowerCase()}`}
      note="Idle is under 5% utilisation"
      rows={rows}
      columns={allocations(by)}
      rowKey={({ cluster, name }) => `${cluster} ${name}`}
      limit={10}
      empty="No GPU was allocated."
    />
  );
  return (
    <>
      <TableCard
        label="By cluster"
        rows={Object.entries(clusters)}
        columns={figures("Cluster")}
        rowKey={([name]) => name}
        empty="It has no cluster."
      />
      <TableCard
        label="Incidents behind the lost hours"
        note="Episodes are in your time zone"
        rows={incidents}
        columns={INCIDENTS}
        rowKey={({ id }) => id}
        limit={20}
        empty="No incident blocked a GPU."
      />
      <div className="columns even">
        <TableCard
          label="By cause"
          rows={blames}
          columns={causes(total)}
          rowKey={(blame) => blame}
          empty="There was no incident."
        />
        <TableCard
          label="Stalls and slowdowns"
          note="Each is counted up to its last check"
          rows={stalls}
          columns={STALLS}
          rowKey={(stall) => stalls.indexOf(stall)}
          limit={10}
          empty="There was none."
        />
      </div>
      <Card title="Announced maintenance" flush>
        <MaintenanceTable rows={maintenance} empty="None was announced for this period." />
      </Card>
      <div className="columns even">
        {idle("Namespace", namespaces)}
        {idle("Job", jobs)}
      </div>
      <TableCard
        label="By day"
        rows={Object.entries(days)}
        columns={figures("Day")}
        rowKey={([day]) => day}
        empty="Nothing was recorded in this period."
      />
    </>
  );
}
