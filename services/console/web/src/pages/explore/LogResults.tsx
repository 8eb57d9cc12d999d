import { useMemo, useState } from "react";

import {
  countLines,
  findLines,
  isWarningOrError,
  type LogLine,
  lokiRange,
  resourceOf,
  useTail,
} from "../../api/logs";
import type { Series, TimeSpan } from "../../api/prometheus";
import { useApiQuery } from "../../api/query";
import type { Line } from "../../chart/plot";
import { TimeChart } from "../../chart/TimeChart";
import { duration, number } from "../../format";
import { Link } from "../../router/Link";
import type { TimeRange } from "../../router/timeRange";
import { Badge, Notice } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { downloadCsv } from "../../ui/download";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { EmptyState } from "../../ui/status";
import { LogLines } from "./LogLines";
import type { LogKind } from "./logQuery";

interface Props {
  kind: LogKind;
  query: string;
  highlight: string;
}

const STEPS_S = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10_800, 21_600, 86_400];
const MAX_BARS = 130;
const FIRST_LINES = 100;
const MAX_LINES = 6400;

function total(series: Series[]): Line["points"] {
  const sums = new Map<number, number>();
  for (const [time, count] of series.flatMap(({ points }) => points))
    sums.set(time, (sums.get(time) ?? 0) + count);
  return [...sums].sort(([a], [b]) => a - b);
}

export function SearchResults({ range, ...search }: Props & { range: TimeRange }) {
  // The page's clock moves in ticks, and a new search must find a line that came since the last.
  const [began] = useState(Date.now);
  const end = range.live ? Math.max(range.until, began) : range.until;
  const span = useMemo(() => ({ start: range.start, end }), [range.start, end]);
  return (
    <div className="stack">
      <Histogram {...search} range={span} />
      <NewestLines {...search} range={span} />
    </div>
  );
}

function Histogram({ kind, query, range }: Props & { range: TimeSpan }) {
  const seconds = (range.end - range.start) / 1000;
  const step = 1000 * (STEPS_S.find((length) => seconds / length <= MAX_BARS) ?? 7 * 86_400);
  const counts = useApiQuery(["log counts", query, range.start, range.end], (signal) =>
    countLines(query, range, step, signal),
  );
  const lines = useMemo((): Line[] => {
    const series = counts.data ?? [];
    const warnings = total(series.filter(({ labels }) => isWarningOrError(labels)));
    const all = { name: `All ${kind}`, points: total(series) };
    return warnings.length
      ? [all, { name: "Warnings and errors", points: warnings, tone: "warning" }]
      : [all];
  }, [counts.data, kind]);
  if (counts.data?.length === 0) return null;

  const sum = lines[0]?.points.reduce((sofar, [, count]) => sofar + count, 0) ?? 0;
  return (
    <Card
      title={`Count per ${duration(step)}`}
      actions={counts.data && <span className="muted">{number(sum)} in all</span>}
    >
      {counts.error ? (
        <p className="muted">They cannot be counted: {counts.error.message}</p>
      ) : (
        <QueryBoundary query={counts}>
          {() => (
            <TimeChart label="Histogram" lines={lines} span={range} step={step} height={100} bars zoom />
          )}
        </QueryBoundary>
      )}
    </Card>
  );
}

function exportLines(kind: LogKind, lines: LogLine[]) {
  const rows = lines.map(({ ms, labels, body }) => {
    const { cluster, node, namespace, pod } = resourceOf(labels);
    return [new Date(ms).toISOString(), cluster, node, namespace, pod, labels.detected_level, body];
  });
  downloadCsv(kind, [["Time", "Cluster", "Node", "Namespace", "Pod", "Level", "Text"], ...rows]);
}

function NewestLines({ kind, query, highlight, range }: Props & { range: TimeSpan }) {
  const [limit, setLimit] = useState(FIRST_LINES);
  const found = useApiQuery(["log lines", query, range.start, range.end, limit], async (signal) => {
    const lines = await findLines(query, { ...lokiRange(range), limit: limit + 1 }, signal);
    return { lines: lines.slice(0, limit), hasOlder: lines.length > limit };
  });
  const none = (
    <EmptyState title={`No ${kind} match in this range`}>
      Only the kernel's log and the listed namespaces are shipped. See what arrives under{" "}
      <Link to="/onboarding">Onboarding</Link>.
    </EmptyState>
  );
  return (
    <Card title="Newest first" flush>
      <QueryBoundary query={found}>
        {({ lines, hasOlder }) => (
          <>
            <LogLines label={`Matching ${kind}`} lines={lines} highlight={highlight} empty={none} />
            {lines.length > 0 && (
              <div className="table-foot">
                <span className="muted">
                  {hasOlder ? "The newest" : "All"} {number(lines.length)}
                  {hasOlder && lines.length >= MAX_LINES && ". Drag over the histogram for older ones"}
                </span>
                {hasOlder && limit < MAX_LINES && (
                  <button className="quiet" onClick={() => setLimit(limit * 4)}>
                    Load older
                  </button>
                )}
                <button className="quiet" onClick={() => exportLines(kind, lines)}>
                  Export CSV
                </button>
              </div>
            )}
          </>
        )}
      </QueryBoundary>
    </Card>
  );
}

export function LiveTail(props: Props) {
  // A browser is not told why a websocket was refused, so a plain request asks whether the query is sound.
  const checked = useApiQuery(["tail check", props.query], (signal) =>
    findLines(props.query, { since: "1s", limit: 1 }, signal),
  );
  return <QueryBoundary query={checked}>{() => <Tail {...props} />}</QueryBoundary>;
}

function Tail({ kind, query, highlight }: Props) {
  const tail = useTail(query);
  const [paused, setPaused] = useState<LogLine[]>();
  const lines = paused ?? tail.lines;
  const actions = (
    <>
      <Badge tone={tail.connected && !paused ? "good" : "unknown"}>
        {paused ? "Paused" : tail.connected ? "Following" : "Connecting"}
      </Badge>
      <button onClick={() => setPaused(paused ? undefined : tail.lines)}>
        {paused ? "Resume" : "Pause"}
      </button>
    </>
  );
  return (
    <Card title="As they arrive" actions={actions} flush>
      {tail.problem && <Notice tone="warning">Trying again: {tail.problem}.</Notice>}
      {tail.dropped && (
        <Notice tone="warning">Too many came at once to show them all. Narrow the search.</Notice>
      )}
      <LogLines
        label={`Matching ${kind}`}
        lines={lines}
        highlight={highlight}
        empty={<EmptyState title={`Waiting for ${kind}`} />}
      />
    </Card>
  );
}
