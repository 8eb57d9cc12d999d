import "./explore.css";

import { useMemo, useState } from "react";

import { findLines, labelMatcher, lokiRange, newestFirst } from "../../api/logs";
import { quoted, type TimeSpan } from "../../api/prometheus";
import { useApiQuery, useGet } from "../../api/query";
import { type TraceSpan, waterfall } from "../../api/traces";
import { dateTime, duration, number, plural } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import type { PageProps } from "../../router/Routes";
import { Badge } from "../../ui/Badge";
import { Card, Stat } from "../../ui/Card";
import { KeyValueList } from "../../ui/KeyValueList";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { EmptyState } from "../../ui/status";
import { LogLines } from "./LogLines";

const SPANS_AT_ONCE = 500;
const MAX_INDENT = 12;
const LOG_MARGIN_MS = 60_000;
const LOG_LINES = 200;

export default function TracePage({ params: { id } }: PageProps<"id">) {
  const trace = useGet("/tempo/api/traces/{id}", { path: { id } });
  const spans = useMemo(() => (trace.data ? waterfall(trace.data) : []), [trace.data]);
  return (
    <Page
      title={spans[0]?.name ?? "Trace"}
      about={<code>{id}</code>}
      crumbs={[["Traces", "/explore/traces"]]}
    >
      <QueryBoundary query={trace}>{() => <Waterfall id={id} spans={spans} />}</QueryBoundary>
    </Page>
  );
}

function Waterfall({ id, spans }: { id: string; spans: TraceSpan[] }) {
  const [shown, setShown] = useState(SPANS_AT_ONCE);
  const start = spans.reduce((first, span) => Math.min(first, span.start), Infinity);
  const length = spans.reduce((most, span) => Math.max(most, span.start - start + span.ms), 0.001);
  const services = [...new Set(spans.map(({ service }) => service))];
  const around = { start: start - LOG_MARGIN_MS, end: start + length + LOG_MARGIN_MS };
  return (
    <>
      <div className="stats">
        <Stat title="Duration" note={`from ${dateTime(start)}`}>
          {duration(length)}
        </Stat>
        <Stat title="Spans" note={`in ${plural(services.length, "service")}`}>
          {number(spans.length)}
        </Stat>
        <Stat title="Errors">{spans.filter(({ failed }) => failed).length}</Stat>
      </div>
      <Card title="Waterfall" flush>
        <div className="span-scale" aria-hidden>
          <div>
            {[0, 0.25, 0.5, 0.75, 1].map((share) => (
              <span key={share}>{duration(share * length)}</span>
            ))}
          </div>
        </div>
        <ol className="spans" aria-label="Spans">
          {spans.slice(0, shown).map((span, index) => (
            <li key={index}>
              <details>
                <summary>
                  <span className="span-name" style={{ paddingLeft: 14 * Math.min(span.depth, MAX_INDENT) }}>
                    {span.failed && <Badge tone="critical">Error</Badge>} {span.name}{" "}
                    <span className="muted">{span.service}</span>
                  </span>
                  <span className="numeric">{duration(span.ms)}</span>
                  <span className="span-track">
                    <i
                      style={{
                        marginLeft: `${(100 * (span.start - start)) / length}%`,
                        width: `${(100 * span.ms) / length}%`,
                        background: `var(--series-${services.indexOf(span.service) % 8})`,
                      }}
                    />
                  </span>
                </summary>
                <SpanDetails span={span} traceStart={start} />
              </details>
            </li>
          ))}
        </ol>
        {spans.length > shown && (
          <div className="table-foot">
            <span className="muted">
              {number(shown)} of {number(spans.length)}
            </span>
            <button className="quiet" onClick={() => setShown(shown + SPANS_AT_ONCE)}>
              Show more
            </button>
          </div>
        )}
      </Card>
      <TraceLogs id={id} span={around} />
    </>
  );
}

/** OTLP carries the id beside the line, and other senders write it in the line. No one LogQL filter finds both. */
function TraceLogs({ id, span }: { id: string; span: TimeSpan }) {
  const found = useApiQuery(["trace logs", id, span], async (signal) => {
    // Tempo leaves out an id's leading zeros.
    const hex = id.toLowerCase();
    const filters = [`| ${labelMatcher("trace_id", hex.padStart(32, "0"))}`, `|= ${quoted(hex)}`];
    const params = { ...lokiRange(span), limit: LOG_LINES };
    const lines = await Promise.all(filters.map((filter) => findLines(`{} ${filter}`, params, signal)));
    const distinct = new Map(lines.flat().map((line) => [line.key, line]));
    return [...distinct.values()].sort(newestFirst).slice(0, LOG_LINES);
  });
  const cut = found.data?.length === LOG_LINES && <span className="muted">The newest {LOG_LINES}</span>;
  const none = <EmptyState title="No line names it within a minute of its spans." />;
  return (
    <Card title="Logs that name this trace" actions={cut} flush>
      <QueryBoundary query={found}>
        {(lines) => <LogLines label="Lines of this trace" lines={lines} highlight={id} empty={none} />}
      </QueryBoundary>
    </Card>
  );
}

function SpanDetails({ span, traceStart }: { span: TraceSpan; traceStart: number }) {
  const { resource, start, ms } = span;
  const origin = {
    cluster: resource.cluster,
    node: resource["k8s.node.name"],
    pod: resource["k8s.pod.name"],
  };
  return (
    <div className="stack">
      <p>
        Starts after {duration(start - traceStart)}. {span.message && <strong>{span.message} </strong>}
        <Link to={links.logs(origin, { start: start - LOG_MARGIN_MS, end: start + ms + LOG_MARGIN_MS })}>
          Logs of that place and time
        </Link>
      </p>
      <KeyValueList pairs={{ ...resource, ...span.attributes }} />
      {span.events.map(({ time, name, attributes }, index) => (
        <div key={index}>
          <strong>{name}</strong> <span className="muted">after {duration(time - traceStart)}</span>
          <KeyValueList pairs={attributes} />
        </div>
      ))}
    </div>
  );
}
