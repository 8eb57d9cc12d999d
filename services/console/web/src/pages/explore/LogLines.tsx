import { type ReactNode, useEffect, useRef, useState } from "react";

import { get } from "../../api/client";
import {
  findLines,
  isWarningOrError,
  labelMatcher,
  type LogLine,
  lokiRange,
  resourceOf,
} from "../../api/logs";
import { useApiQuery } from "../../api/query";
import { dateTime } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { Badge } from "../../ui/Badge";
import { Dialog } from "../../ui/Dialog";
import { KeyValueList } from "../../ui/KeyValueList";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { escapeRegExp } from "./logQuery";

const ROW_CHARACTERS = 600;
const CONTEXT_LINES = 25;
const HOUR_NS = 3_600_000_000_000n;
// eslint-disable-next-line no-control-regex -- A terminal's colour codes.
const COLOUR_CODES = /\u001b\[[\d;]*m/g;
const TRACE_ID = /trace_?id\W{1,4}([\da-f]{32})\b/i;

interface Props {
  label: string;
  lines: LogLine[];
  highlight?: string;
  /** The line whose context these are. */
  around?: LogLine;
}

export function LogLines({ label, lines, highlight = "", around }: Props) {
  const [context, setContext] = useState<LogLine>();
  const isAround = ({ ns, body }: LogLine) => ns === around?.ns && body === around.body;
  return (
    <>
      <ol className="log" aria-label={label}>
        {lines.map((line) => (
          <li key={line.key} aria-current={isAround(line) || undefined}>
            <Row line={line} highlight={highlight} onContext={around ? undefined : setContext} />
          </li>
        ))}
      </ol>
      {context && (
        <Dialog title="Context, oldest first" wide onClose={() => setContext(undefined)}>
          <LogContext line={context} />
        </Dialog>
      )}
    </>
  );
}

function highlighted(body: string, wanted: string): ReactNode {
  if (!wanted) return body;
  const pattern = new RegExp(`(${escapeRegExp(wanted)})`, "i");
  return body.split(pattern).map((piece, index) => (index % 2 ? <mark key={index}>{piece}</mark> : piece));
}

interface RowProps {
  line: LogLine;
  highlight: string;
  onContext?: (line: LogLine) => void;
}

function Row({ line, highlight, onContext }: RowProps) {
  const [open, setOpen] = useState(false);
  const { ms, labels } = line;
  const { cluster, node, namespace, pod } = resourceOf(labels);
  const level = labels.detected_level ?? "";
  const whole = line.body.replace(COLOUR_CODES, "");
  const body = open || whole.length <= ROW_CHARACTERS ? whole : `${whole.slice(0, ROW_CHARACTERS)}…`;
  const trace = labels.trace_id ?? TRACE_ID.exec(whole)?.[1];
  const source = node ?? pod ?? cluster;
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <time className="muted" dateTime={new Date(ms).toISOString()}>
          {dateTime(ms).slice(5)}.{String(ms % 1000).padStart(3, "0")}
        </time>
        <span className="log-source muted" title={source ?? undefined}>
          {source}
        </span>
        <span className="log-body">
          {isWarningOrError(labels) && (
            <Badge tone={/^warn/i.test(level) ? "warning" : "critical"}>{level}</Badge>
          )}
          {highlighted(body, highlight)}
        </span>
      </summary>
      {open && (
        <div className="stack">
          <div className="row">
            {onContext && <button onClick={() => onContext(line)}>Show context</button>}
            {cluster && node && (
              <Link className="button" to={links.node(cluster, node)}>
                Open node
              </Link>
            )}
            {cluster && namespace && pod && (
              <Link className="button" to={links.pod(cluster, namespace, pod)}>
                Open pod
              </Link>
            )}
            {trace && (
              <Link className="button" to={links.trace(trace)}>
                Open trace
              </Link>
            )}
          </div>
          <KeyValueList pairs={labels} />
        </div>
      )}
    </details>
  );
}

/** The lines of the same stream, with no filter, up to an hour before and after. */
async function contextLines({ ns, ms, labels }: LogLine, signal: AbortSignal): Promise<LogLine[]> {
  // A line's labels include its metadata, which a selector cannot match.
  const query = {
    query: `{${labelMatcher("cluster", labels.cluster ?? "")}}`,
    ...lokiRange({ start: ms - 1, end: ms + 1 }),
  };
  const { data: names = [] } = await get("/loki/api/v1/labels", { query }, signal);
  const own = Object.entries(labels).filter(([name]) => names.includes(name));
  const selector = `{${own.map(([name, value]) => labelMatcher(name, value)).join(", ")}}`;
  const side = (start: bigint, end: bigint, direction: string, limit: number) =>
    findLines(selector, { start: String(start), end: String(end), direction, limit }, signal);
  const sides = await Promise.all([
    side(ns + 1n, ns + HOUR_NS, "forward", CONTEXT_LINES),
    // Many lines may share its time, and it must be among those shown.
    side(ns, ns + 1n, "backward", 20 * CONTEXT_LINES),
    side(ns - HOUR_NS, ns, "backward", CONTEXT_LINES),
  ]);
  return sides.flat().reverse();
}

function LogContext({ line }: { line: LogLine }) {
  const found = useApiQuery(["log context", line.key], (signal) => contextLines(line, signal));
  const list = useRef<HTMLDivElement>(null);
  useEffect(() => {
    list.current?.querySelector("[aria-current]")?.scrollIntoView({ block: "center" });
  }, [found.data]);
  return (
    <div ref={list}>
      <QueryBoundary query={found}>
        {(lines) => <LogLines label="Context" lines={lines} around={line} />}
      </QueryBoundary>
    </div>
  );
}
