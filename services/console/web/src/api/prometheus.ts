import { client, dataOf } from "./client";
import type { Labels, Sample } from "./datasources";

export interface Series {
  labels: Labels;
  /** Milliseconds and value, oldest first. */
  points: [number, number][];
}

export interface TimeSpan {
  start: number;
  end: number;
}

const STEPS_S = [15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400];
const MAX_POINTS = 300;
/** How far before the end of its range the last point of a series may be. */
export const LAST_POINT_MS = 30_000;

export function stepMs({ start, end }: TimeSpan): number {
  return 1000 * (STEPS_S.find((step) => (end - start) / 1000 / step <= MAX_POINTS) ?? 7 * 86_400);
}

/** A PromQL or LogQL string literal. */
export const quoted = (text: string): string => JSON.stringify(text);

const point = ({ 0: seconds, 1: value }: Sample): [number, number] => [
  Math.round(seconds * 1000),
  Number(value.replace("Inf", "Infinity")),
];

async function evaluate(
  route: "query" | "query_range",
  body: Labels,
  signal?: AbortSignal,
): Promise<Series[]> {
  const headers = { "Content-Type": "application/x-www-form-urlencoded" };
  const { data } = await dataOf(client.POST(`/prometheus/api/v1/${route}`, { body, headers, signal }));
  switch (data.resultType) {
    case "scalar":
    case "string":
      return [{ labels: {}, points: [point(data.result)] }];
    default:
      return data.result.map(({ metric, value, values }) => ({
        labels: metric,
        points: (value ? [value] : (values ?? [])).map(point),
      }));
  }
}

export function queryInstant(query: string, timeMs: number, signal?: AbortSignal): Promise<Series[]> {
  return evaluate("query", { query, time: String(timeMs / 1000) }, signal);
}

/**
 * Steps fall on round times, so that lines keep their shape as a live range moves. The end is a point too, since the
 * last round time can be hours before it, and before all the data of a new cluster.
 */
export async function queryRange(query: string, span: TimeSpan, signal?: AbortSignal): Promise<Series[]> {
  const step = stepMs(span);
  const seconds = (ms: number) => String(ms / 1000);
  const from = (start: number) =>
    evaluate(
      "query_range",
      { query, start: seconds(start), end: seconds(span.end), step: seconds(step) },
      signal,
    );
  const starts = [span.start - (span.start % step), ...(span.end % step > LAST_POINT_MS ? [span.end] : [])];
  const parts = (await Promise.all(starts.map(from))).flat();
  return [...Map.groupBy(parts, ({ labels }) => formatLabels(labels)).values()].map((same) => ({
    labels: same[0]?.labels ?? {},
    points: same.flatMap(({ points }) => points),
  }));
}

export function formatLabels(labels: Labels): string {
  const { __name__: name = "", ...rest } = labels;
  const pairs = Object.entries(rest).map(([label, value]) => `${label}=${quoted(value)}`);
  return pairs.length || !name ? `${name}{${pairs.join(", ")}}` : name;
}

export const valueOf = (series: Series | undefined): number | undefined => series?.points[0]?.[1];
