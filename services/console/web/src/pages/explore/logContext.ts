import { get } from "../../api/client";
import { findLines, labelMatcher, type LogLine, STREAM_LABELS_ONLY } from "../../api/logs";
import { quoted } from "../../api/prometheus";
import { escapeRegExp } from "./logQuery";

const CONTEXT_LINES = 25;
/** Many lines may share a line's time, and it must be among those read. */
const SAME_TIME_LINES = 500;
const HOUR_NS = 3_600_000_000_000n;

const between = (start: bigint, end: bigint) => ({ start: String(start), end: String(end) });

/** A selector of the line's stream and no other. A line's labels do not say which of them are its stream's. */
async function streamSelector({ ns, body, labels }: LogLine, signal: AbortSignal): Promise<string> {
  const scope = labels.cluster ? [labelMatcher("cluster", labels.cluster)] : [];
  const query = { query: `{${scope.join()}}`, ...between(ns - HOUR_NS, ns + HOUR_NS) };
  const { data: names = [] } = await get("/loki/api/v1/labels", { query }, signal);
  const possible = Object.entries(labels)
    .filter(([name]) => names.includes(name))
    .map(([name, value]) => `${name}=~${quoted(`${escapeRegExp(value)}|`)}`);
  const params = { ...between(ns, ns + 1n), limit: SAME_TIME_LINES };
  const candidates = await findLines(
    `{${[...scope, ...possible].join(", ")}}`,
    params,
    signal,
    STREAM_LABELS_ONLY,
  );
  // The search may have rewritten the line, or dropped some of its labels.
  const likeness = (other: LogLine) =>
    Object.keys(other.labels).reduce(
      (sum, name) => sum + (name in labels ? 1 : -1),
      other.body === body ? names.length * 2 : 0,
    );
  const [own] = candidates.sort((a, b) => likeness(b) - likeness(a));
  if (!own) throw new Error("its stream cannot be found: search again without changing its labels");
  // An empty value shuts out the streams that have all its labels and more.
  return `{${names.map((name) => labelMatcher(name, own.labels[name] ?? "")).join(", ")}}`;
}

/** The lines of the same stream, with no filter, up to an hour before and after. Oldest first. */
export async function contextLines(line: LogLine, signal: AbortSignal): Promise<LogLine[]> {
  const [selector, { ns }] = [await streamSelector(line, signal), line];
  const side = (start: bigint, end: bigint, direction: string, limit: number) =>
    findLines(selector, { ...between(start, end), direction, limit }, signal);
  const sides = await Promise.all([
    side(ns + 1n, ns + HOUR_NS, "forward", CONTEXT_LINES),
    side(ns, ns + 1n, "backward", SAME_TIME_LINES),
    side(ns - HOUR_NS, ns, "backward", CONTEXT_LINES),
  ]);
  return sides.flat().reverse();
}
