/** Log lines and events, through Loki's routes, which read both. */

import { useEffect, useState } from "react";

import { type SearchParams, url } from "../url";
import { client, dataOf, get } from "./client";
import type { Labels, LogStream } from "./datasources";
import { quoted, type Series, type TimeSpan } from "./prometheus";
import { useApiQuery } from "./query";
import type { Resource } from "./resource";

export interface LogLine {
  /** Tells it from every other line of the same answer. */
  key: string;
  ns: bigint;
  ms: number;
  /** Without colour codes. */
  body: string;
  /** Those of its stream, its metadata, and what a parser found. */
  labels: Labels;
}

export const EVENT_SERVICE = "kubernetes-events";
const DAY_MS = 86_400_000;
const TAIL_LINES = 1000;
const RECONNECT_MS = 3000;
/** A terminal's, as a regular expression that both JavaScript and RE2 read. */
export const COLOUR_CODE = String.raw`\x1b\[[\d;]*[mK]`;
const COLOUR_CODES = new RegExp(COLOUR_CODE, "g");

/** What shippers call each field of a resource, the commonest first. */
export const LABEL_ALIASES = {
  node: [
    "k8s_node_name",
    "node",
    "node_name",
    "nodename",
    "kubernetes_node",
    "host_name",
    "hostname",
    "host",
  ],
  namespace: ["k8s_namespace_name", "namespace"],
  pod: ["k8s_pod_name", "pod"],
};
export type ResourceField = keyof typeof LABEL_ALIASES;

export function resourceOf(labels: Labels): Resource {
  const first = (field: ResourceField) => LABEL_ALIASES[field].map((name) => labels[name]).find(Boolean);
  return { cluster: labels.cluster, node: first("node"), namespace: first("namespace"), pod: first("pod") };
}

export const isWarningOrError = ({ detected_level: level = "" }: Labels): boolean =>
  /^(warn|err|fatal|crit)/i.test(level);

export const labelMatcher = (name: string, value: string): string => `${name}=${quoted(value)}`;

const seconds = (ms: number) => (ms / 1000).toFixed(3);
export const lokiRange = ({ start, end }: TimeSpan) => ({ start: seconds(start), end: seconds(end) });

export const newestFirst = (a: LogLine, b: LogLine) => Number(b.ns - a.ns);

function flatten(streams: LogStream[]): LogLine[] {
  const repeats = new Map<string, number>();
  const lines = streams.flatMap(({ stream: labels, values }) =>
    values.map(({ 0: time, 1: text }) => {
      const [identity, body] = [JSON.stringify([time, labels, text]), text.replace(COLOUR_CODES, "")];
      const repeat = repeats.get(identity) ?? 0;
      repeats.set(identity, repeat + 1);
      const ns = BigInt(time);
      return { key: `${identity}${repeat}`, ns, ms: Number(ns / 1_000_000n), body, labels };
    }),
  );
  return lines.sort(newestFirst);
}

/** Newest first, in either direction of search. */
export async function findLines(
  query: string,
  params: SearchParams,
  signal: AbortSignal,
  headers?: Record<string, string>,
): Promise<LogLine[]> {
  const request = { params: { query: { query, ...params } }, headers, signal };
  const { data } = await dataOf(client.GET("/loki/api/v1/query_range", request));
  if (data.resultType !== "streams")
    throw new Error("this query gives numbers: leave out its aggregation to see the lines");
  return flatten(data.result);
}

/** For `findLines`: each line's labels are then those of its stream alone. */
export const STREAM_LABELS_ONLY = { "X-Loki-Response-Encoding-Flags": "categorize-labels" };

/** Lines in each window of `lengthMs` from `start` to `end`, by level, at the window's end. */
async function countWindows(query: string, { start, end }: TimeSpan, lengthMs: number, signal: AbortSignal) {
  if (start >= end) return [];
  // A search has its start and not its end, and LogQL's windows are the other way round.
  const justBefore = (ms: number) => String(BigInt(ms) * 1_000_000n - 1n);
  const params = {
    // The line break ends a comment at the end of the query.
    query: `sum by (detected_level) (count_over_time(${query}\n[${lengthMs}ms]))`,
    step: `${lengthMs}ms`,
    start: justBefore(start + lengthMs),
    end: justBefore(end),
  };
  const { data } = await get("/loki/api/v1/query_range", { query: params }, signal);
  if (data.resultType !== "matrix") throw new Error("this query gives no counts");
  return data.result.map(({ metric, values }): Series => ({
    labels: metric,
    points: values.map(({ 0: time, 1: count }) => [Math.round(time * 1000) + 1, Number(count)]),
  }));
}

/** The span's lines in each round step, by level. The first and last steps count only what is within the span. */
export async function countLines(
  query: string,
  { start, end }: TimeSpan,
  stepMs: number,
  signal: AbortSignal,
) {
  const roundUp = (ms: number) => Math.ceil(ms / stepMs) * stepMs;
  const first = Math.min(end, roundUp(start));
  const last = Math.max(first, end - (end % stepMs));
  const parts = await Promise.all([
    countWindows(query, { start, end: first }, first - start, signal),
    countWindows(query, { start: first, end: last }, stepMs, signal),
    countWindows(query, { start: last, end }, end - last, signal),
  ]);
  // A count stands at the middle of its step.
  return parts.flat().map(({ labels, points }): Series => ({
    labels,
    points: points.map(([time, count]) => [roundUp(time) - stepMs / 2, count]),
  }));
}

/** The names of the streams' labels, or with `label` its values. The index knows them by the day. */
export function useLogLabels(selector: string | null, span: TimeSpan, label?: string) {
  const days = [span.start, span.end].map((time) => Math.floor(time / DAY_MS));
  const fetcher = async (signal: AbortSignal) => {
    const query = { query: selector, ...lokiRange(span) };
    const { data } = await (label
      ? get("/loki/api/v1/label/{name}/values", { path: { name: label }, query }, signal)
      : get("/loki/api/v1/labels", { query }, signal));
    return data ?? [];
  };
  return useApiQuery(["log labels", selector, label, days], fetcher, { enabled: selector !== null });
}

export interface Tail {
  lines: LogLine[];
  connected: boolean;
  /** More came than the server sends at once. */
  dropped?: boolean;
  /** Why the last connection ended. */
  problem?: string;
}

/** The query's newest lines, and each new one as it is stored. */
export function useTail(query: string): Tail {
  const [tail, setTail] = useState<Tail>({ lines: [], connected: false });
  useEffect(() => {
    let socket: WebSocket;
    let timer: number | undefined;
    const connect = () => {
      const route = url("/loki/api/v1/tail", { query, limit: 100 });
      socket = new WebSocket(location.origin.replace("http", "ws") + route);
      socket.onopen = () => setTail({ lines: [], connected: true });
      socket.onmessage = ({ data }: MessageEvent<string>) => {
        const update = JSON.parse(data) as { streams: LogStream[]; dropped_entries?: unknown };
        const fresh = flatten(update.streams);
        setTail((old) => {
          const lines = new Map([...fresh, ...old.lines].map((line) => [line.key, line]));
          const dropped = old.dropped || Boolean(update.dropped_entries);
          return { lines: [...lines.values()].slice(0, TAIL_LINES), connected: true, dropped };
        });
      };
      socket.onclose = ({ reason }) => {
        setTail(({ lines }) => ({ lines, connected: false, problem: reason || "the connection is closed" }));
        timer = window.setTimeout(connect, RECONNECT_MS);
      };
    };
    connect();
    return () => {
      clearTimeout(timer);
      socket.onclose = null;
      socket.close();
    };
  }, [query]);
  return tail;
}
