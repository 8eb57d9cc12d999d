import "./explore.css";

import { useClusterIds } from "../../api/clusters";
import type { TraceSummary } from "../../api/datasources";
import { quoted } from "../../api/prometheus";
import { useGet } from "../../api/query";
import { nsToMs } from "../../api/traces";
import { dateTime, duration } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { navigate } from "../../router/navigation";
import { setSearchParams, useSearchParam } from "../../router/searchParams";
import { useTimeRange } from "../../router/timeRange";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Checkbox, Filter } from "../../ui/Form";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { EmptyState } from "../../ui/status";
import { type Column, Table } from "../../ui/Table";
import { SearchBox } from "./SearchBox";

const LIMIT = 200;
const DURATIONS = ["100ms", "500ms", "1s", "5s", "30s"].map((least) => [least, `Over ${least}`] as const);

const count = ({ serviceStats }: TraceSummary, what: "spanCount" | "errorCount") =>
  Object.values(serviceStats).reduce((sum, stats) => sum + stats[what], 0);

const COLUMNS: Column<TraceSummary>[] = [
  {
    title: "Trace",
    wrap: true,
    value: ({ rootTraceName }) => rootTraceName,
    cell: (trace) => (
      <span className="row">
        <Link to={links.trace(trace.traceID)}>{trace.rootTraceName || trace.traceID}</Link>
        {count(trace, "errorCount") > 0 && <Badge tone="critical">Error</Badge>}
      </span>
    ),
  },
  {
    title: "Services",
    minor: true,
    wrap: true,
    value: (trace) => Object.keys(trace.serviceStats).join(", "),
  },
  { title: "Started", minor: true, value: (trace) => dateTime(nsToMs(trace.startTimeUnixNano)) },
  { title: "Spans", numeric: true, value: (trace) => count(trace, "spanCount") },
  { title: "Duration", numeric: true, value: (t) => t.durationMs, cell: (t) => duration(t.durationMs) },
];

export default function TracesPage() {
  const range = useTimeRange();
  const clusters = useClusterIds();
  const [written] = useSearchParam("query");
  const [cluster, setCluster] = useSearchParam("cluster");
  const [service, setService] = useSearchParam("service");
  const [longer, setLonger] = useSearchParam("longer");
  const [failed, setFailed] = useSearchParam("failed");
  const period = { start: Math.floor(range.start / 1000), end: Math.ceil(range.until / 1000) };
  const services = useGet("/tempo/api/search/tag/{tag}/values", {
    path: { tag: "service.name" },
    query: period,
  });
  const conditions = [
    cluster && `resource.cluster = ${quoted(cluster)}`,
    service && `resource.service.name = ${quoted(service)}`,
    failed && "status = error",
  ];
  const q = written || `{ ${conditions.filter(Boolean).join(" && ")} }`;
  const query = { q, minDuration: written ? null : longer, ...period, limit: LIMIT, spss: 1 };
  const found = useGet("/tempo/api/search", { query });
  const search = (typed: string) =>
    /^[\da-f]{16,32}$/i.test(typed) ? navigate(links.trace(typed)) : setSearchParams({ query: typed });
  const none = (
    <EmptyState title="No trace matches in this range">
      Applications send them by OTLP, to <code>/v1/traces</code> on the ingest port.
    </EmptyState>
  );
  return (
    <Page title="Traces" range={range}>
      <div role="search" className="stack search">
        <SearchBox
          label="Trace id or TraceQL"
          placeholder="A trace's id, or TraceQL such as { duration > 1s }"
          value={written}
          onSearch={search}
        />
        {!written && (
          <div className="row">
            <Filter
              label="Cluster"
              all="All clusters"
              options={clusters}
              value={cluster}
              onChange={setCluster}
            />
            <Filter
              label="Service"
              all="All services"
              options={services.data?.tagValues ?? []}
              value={service}
              onChange={setService}
            />
            <Filter
              label="Duration"
              all="Any duration"
              options={DURATIONS}
              value={longer}
              onChange={setLonger}
            />
            <Checkbox
              label="With errors"
              checked={Boolean(failed)}
              onChange={({ target }) => setFailed(target.checked ? "1" : "")}
            />
          </div>
        )}
      </div>
      <Card title={found.data?.traces.length === LIMIT ? `The newest ${LIMIT}` : "Newest first"} flush>
        <QueryBoundary query={found}>
          {({ traces }) => (
            <Table label="Traces" rows={traces} columns={COLUMNS} rowKey={(t) => t.traceID} empty={none} />
          )}
        </QueryBoundary>
      </Card>
    </Page>
  );
}
