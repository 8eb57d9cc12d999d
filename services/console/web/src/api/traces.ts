import type { Labels, OtlpAttributes, Trace } from "./datasources";

export interface TraceSpan {
  id: string;
  parent?: string;
  name: string;
  service: string;
  /** Milliseconds since 1970. */
  start: number;
  ms: number;
  failed: boolean;
  message?: string;
  attributes: Labels;
  resource: Labels;
  events: { time: number; name: string; attributes: Labels }[];
  depth: number;
}

export const nsToMs = (ns: string | bigint): number => Number(BigInt(ns) / 1000n) / 1000;

function labels(attributes: OtlpAttributes = []): Labels {
  const pairs = attributes.map(({ key, value }): [string, string] => {
    const [inner = ""] = Object.values(value);
    return [key, typeof inner === "string" ? inner : JSON.stringify(inner)];
  });
  return Object.fromEntries(pairs);
}

/** Each span after its parent, and siblings by their start. One whose parent is missing stands at the top level. */
export function waterfall({ batches }: Trace): TraceSpan[] {
  const spans = batches.flatMap((batch) => {
    const resource = labels(batch.resource?.attributes);
    return (batch.scopeSpans ?? [])
      .flatMap((scope) => scope.spans ?? [])
      .map((span): TraceSpan => ({
        id: span.spanId,
        parent: span.parentSpanId,
        name: span.name ?? "(no name)",
        service: resource["service.name"] ?? "unknown",
        start: nsToMs(span.startTimeUnixNano),
        ms: Math.max(0, nsToMs(BigInt(span.endTimeUnixNano) - BigInt(span.startTimeUnixNano))),
        failed: span.status?.code === "STATUS_CODE_ERROR",
        message: span.status?.message,
        attributes: labels(span.attributes),
        resource,
        events: (span.events ?? []).map(({ timeUnixNano, name = "", attributes }) => ({
          time: nsToMs(timeUnixNano),
          name,
          attributes: labels(attributes),
        })),
        depth: 0,
      }));
  });
  spans.sort((a, b) => a.start - b.start);
  const ids = new Set<string | undefined>(spans.map(({ id }) => id));
  const children = Map.groupBy(spans, ({ parent }) => parent);
  const ordered = new Set<TraceSpan>();
  // The second list picks up spans that are their own ancestors.
  for (const root of [...spans.filter(({ parent }) => !ids.has(parent)), ...spans]) {
    const stack: [TraceSpan, number][] = [[root, 0]];
    for (let next = stack.pop(); next; next = stack.pop()) {
      const [span, depth] = next;
      if (ordered.has(span)) continue;
      ordered.add(Object.assign(span, { depth }));
      for (const child of children.get(span.id)?.toReversed() ?? []) stack.push([child, depth + 1]);
    }
  }
  return [...ordered];
}
