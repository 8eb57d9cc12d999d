import { useEffect, useRef, useState } from "react";

import { type Loaded, useLoad } from "../api/load";
import { type Labels, queryAt, queryOver, type Series, type Span, stepMs } from "../api/prometheus";
import type { Mark } from "../chart/plot";
import { fill, type Scope } from "../panels/panel";
import type { Place } from "../shell/links";

/** What every panel of a page is drawn for. */
export interface View {
  scope: Scope;
  span: Span;
  /** When figures are read, if not at the end of the span. */
  at?: number;
  marks?: Mark[];
  /** The node whose logs a drag opens when no line stands out. */
  suspect?: string | null;
}

export interface PanelProps<P> {
  panel: P;
  view: View;
  /** Only panels on or near the screen run their queries. */
  visible: boolean;
}

export function useVisible<E extends Element>() {
  const element = useRef<E>(null);
  const [visible, setVisible] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver(
      (entries) => setVisible(entries.at(-1)?.isIntersecting ?? false),
      {
        rootMargin: "300px",
      },
    );
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return [element, visible] as const;
}

/** Each query's result, at the end of the span or over all of it. A slow answer is not cut short by a live tick. */
export function useQueries(
  queries: string[],
  when: "at" | "over",
  view: View,
  visible: boolean,
): Loaded<Series[][]> {
  const { scope, span, at } = view;
  const subject = JSON.stringify([scope, span.end - span.start, at]);
  const [asked, setAsked] = useState<{ subject: string } & View>();
  const loaded = useLoad(asked ? `${asked.subject} ${asked.span.end}` : null, (signal) => {
    if (!asked) return Promise.resolve([]);
    const { scope, span, at = span.end } = asked;
    const texts = queries.map((query) => fill(query, scope, span.end - span.start, stepMs(span)));
    return Promise.all(
      texts.map((text) => (when === "at" ? queryAt(text, at, signal) : queryOver(text, span, signal))),
    );
  });
  if (visible && (asked?.subject !== subject || (asked.span.end !== span.end && !loaded.loading))) {
    setAsked({ subject, scope, span, at });
  }
  return loaded;
}

export const legendOf = (legend: string, labels: Labels): string =>
  legend.replace(/\{\{(\w+)\}\}/g, (_, label: string) => labels[label] ?? "");

export const placeOf = ({ scope: { cluster, nodes }, suspect }: View): Place => ({
  cluster,
  node: nodes?.length === 1 ? nodes[0] : suspect,
});

export const valueOf = (series: Series | undefined): number | undefined => series?.points[0]?.[1];
