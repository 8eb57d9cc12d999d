import "./explore.css";

import { useMemo, useState } from "react";

import type { Labels } from "../../api/datasources";
import { formatLabels, queryInstant, queryRange, type Series } from "../../api/prometheus";
import { useApiQuery } from "../../api/query";
import type { Resource } from "../../api/resource";
import type { Line } from "../../chart/plot";
import { TimeChart } from "../../chart/TimeChart";
import { number } from "../../format";
import { underAnyName } from "../../panels/catalog";
import { PORT_RECEIVED } from "../../panels/sources";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { setSearchParams, useSearchParam } from "../../router/searchParams";
import { type TimeRange, useTimeRange } from "../../router/timeRange";
import { Notice } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { EmptyState, ErrorMessage } from "../../ui/status";
import { Table } from "../../ui/Table";
import { PromqlEditor } from "./PromqlEditor";
import { useSeriesResources } from "./useSeriesResources";

const MAX_LINES = 60;
const EXAMPLES = {
  "GPU utilisation by cluster": `avg by (cluster) (${underAnyName("gpu_utilization")})`,
  "The five hottest GPUs": `topk(5, ${underAnyName("gpu_temperature")})`,
  "Power by customer, in kW": `sum by (customer) (${underAnyName("power")}) / 1000`,
  "Fabric traffic by cluster": PORT_RECEIVED.metrics
    .map((name) => `sum by (cluster) (rate(${name}[5m]))`)
    .join(" or "),
};

export default function MetricsPage() {
  const range = useTimeRange();
  const [query] = useSearchParam("query");
  const [runs, setRuns] = useState(0);
  const run = (typed: string) => (typed === query ? setRuns(runs + 1) : setSearchParams({ query: typed }));
  return (
    <Page title="Metrics" range={range}>
      <PromqlEditor query={query} onRun={run} />
      {query ? (
        <Results key={`${runs} ${query}`} query={query} run={runs} range={range} />
      ) : (
        <Card title="Start from">
          <ul className="examples">
            {Object.entries(EXAMPLES).map(([title, example]) => (
              <li key={title}>
                <Link to={links.metrics(example)}>{title}</Link>
                <code>{example}</code>
              </li>
            ))}
          </ul>
        </Card>
      )}
    </Page>
  );
}

const PREFERRED_LABELS = ["__name__", "Hostname", "node", "gpu", "pod", "cluster"];

/** The labels that it takes to tell the series apart, the most telling first. */
function distinguishingLabels(all: Labels[]): string[] {
  const distinct = (names: string[]) =>
    new Set(all.map((labels) => JSON.stringify(names.map((name) => labels[name])))).size;
  const chosen: string[] = [];
  for (const name of new Set([...PREFERRED_LABELS, ...all.flatMap((labels) => Object.keys(labels))])) {
    if (distinct([...chosen, name]) > distinct(chosen)) chosen.push(name);
  }
  return chosen;
}

function toLines(drawn: Series[], resourceOf: (labels: Labels) => Resource): Line[] {
  const names = distinguishingLabels(drawn.map(({ labels }) => labels));
  const short = (labels: Labels) =>
    Object.fromEntries(Object.entries(labels).filter(([name]) => names.includes(name)));
  return drawn.map(({ labels, points }) => ({
    name: formatLabels(names.length ? short(labels) : labels),
    points,
    resource: resourceOf(labels),
  }));
}

/** `run` counts the presses of Run, each of which asks again. */
function Results({ query, run, range }: { query: string; run: number; range: TimeRange }) {
  const over = useApiQuery(["range query", query, run, range.start, range.end], (signal) =>
    queryRange(query, range, signal),
  );
  const at = useApiQuery(["instant query", query, run, range.end], (signal) =>
    queryInstant(query, range.end, signal),
  );
  const drawn = useMemo(() => over.data?.slice(0, MAX_LINES) ?? [], [over.data]);
  const resourceOf = useSeriesResources(drawn, range);
  const lines = useMemo(() => toLines(drawn, resourceOf), [drawn, resourceOf]);
  if (at.error && !at.data) return <ErrorMessage error={at.error} />;

  const total = over.data?.length ?? 0;
  const latest = ({ points }: Series) => points.at(-1)?.[1];
  return (
    <>
      {total > MAX_LINES && (
        <Notice tone="warning">
          The chart draws only the first {MAX_LINES} of {number(total)} series. Aggregate them, or use topk.
        </Notice>
      )}
      <Card title="Over time">
        <QueryBoundary query={over}>
          {() =>
            lines.length ? (
              <TimeChart label="Result" lines={lines} span={range} height={280} />
            ) : (
              <EmptyState title="No series matches in this range">
                Check the metric's name, or see under <Link to="/onboarding">Onboarding</Link> what arrives.
              </EmptyState>
            )
          }
        </QueryBoundary>
      </Card>
      <Card title="At the end of the range" flush>
        <QueryBoundary query={at}>
          {(rows) => (
            <Table
              label="Series"
              rows={rows}
              rowKey={({ labels }) => formatLabels(labels)}
              csv="series"
              empty="No series has a value at that time."
              columns={[
                {
                  title: "Series",
                  wrap: true,
                  value: ({ labels }) => formatLabels(labels),
                  cell: ({ labels }) => <code>{formatLabels(labels)}</code>,
                },
                { title: "Value", numeric: true, value: latest, cell: (row) => String(latest(row) ?? "-") },
              ]}
            />
          )}
        </QueryBoundary>
      </Card>
    </>
  );
}
