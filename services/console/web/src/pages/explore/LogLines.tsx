import { type ReactNode, useEffect, useRef, useState } from "react";

import { isWarningOrError, type LogLine, resourceOf } from "../../api/logs";
import { useApiQuery } from "../../api/query";
import { dateTime } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { Badge } from "../../ui/Badge";
import { Dialog } from "../../ui/Dialog";
import { KeyValueList } from "../../ui/KeyValueList";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { contextLines } from "./logContext";
import { escapeRegExp } from "./logQuery";

const ROW_CHARACTERS = 600;
const TRACE_ID = /trace_?id\W{1,4}([\da-f]{32})\b/i;

interface Props {
  label: string;
  lines: LogLine[];
  highlight?: string;
  /** The line whose context these are. */
  around?: LogLine;
  empty: ReactNode;
}

/** While a line is open the list takes only older lines, since newer ones would push it off. */
export function LogLines({ label, lines, highlight = "", around, empty }: Props) {
  const [context, setContext] = useState<LogLine>();
  const [held, setHeld] = useState<{ lines: LogLine[]; open: string[] }>();
  const oldest = held?.lines.at(-1)?.ns ?? 0n;
  const shown = held ? [...held.lines, ...lines.filter(({ ns }) => !around && ns < oldest)] : lines;
  const isBehind = lines.length > 0 && lines[0]?.key !== shown[0]?.key;
  const toggle = ({ key }: LogLine) => {
    const before = held?.open ?? [];
    const open = before.includes(key) ? before.filter((other) => other !== key) : [...before, key];
    setHeld(open.length > 0 ? { lines: shown, open } : undefined);
  };
  const isAround = ({ ns, body }: LogLine) => ns === around?.ns && body === around.body;
  if (shown.length === 0) return empty;
  return (
    <>
      <ol className="log" aria-label={label}>
        {shown.map((line) => (
          <li key={line.key} aria-current={isAround(line) || undefined}>
            <Row
              line={line}
              highlight={highlight}
              open={held?.open.includes(line.key) ?? false}
              isBehind={isBehind}
              onToggle={toggle}
              onContext={around ? undefined : setContext}
            />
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
  open: boolean;
  /** Newer lines are being held back. */
  isBehind: boolean;
  onToggle: (line: LogLine) => void;
  onContext?: (line: LogLine) => void;
}

function Row({ line, highlight, open, isBehind, onToggle, onContext }: RowProps) {
  const { ms, labels, body: whole } = line;
  const { cluster, node, namespace, pod } = resourceOf(labels);
  const level = labels.detected_level ?? "";
  const body = open || whole.length <= ROW_CHARACTERS ? whole : `${whole.slice(0, ROW_CHARACTERS)}…`;
  const trace = labels.trace_id ?? TRACE_ID.exec(whole)?.[1];
  const source = node ?? pod ?? cluster;
  return (
    <details onToggle={({ currentTarget }) => currentTarget.open !== open && onToggle(line)}>
      <summary>
        <time className="muted" dateTime={new Date(ms).toISOString()}>
          {dateTime(ms).slice(5)}.{String(ms % 1000).padStart(3, "0")}
        </time>
        <span className="log-source muted" title={source ?? undefined}>
          <bdi>{source}</bdi>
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
            {isBehind && <span className="muted">Newer lines wait until you close this one.</span>}
          </div>
          <KeyValueList pairs={labels} />
        </div>
      )}
    </details>
  );
}

function LogContext({ line }: { line: LogLine }) {
  const found = useApiQuery(["log context", line.key], (signal) => contextLines(line, signal));
  const list = useRef<HTMLDivElement>(null);
  useEffect(() => {
    // `scrollIntoView` would scroll the dialog too, past its title.
    const own = list.current?.querySelector<HTMLElement>("[aria-current]");
    if (own) list.current?.scrollTo({ top: own.offsetTop - list.current.clientHeight / 2 });
  }, [found.data]);
  return (
    <div ref={list} className="log-context">
      <QueryBoundary query={found}>
        {(lines) => <LogLines label="Context" lines={lines} around={line} empty={null} />}
      </QueryBoundary>
    </div>
  );
}
