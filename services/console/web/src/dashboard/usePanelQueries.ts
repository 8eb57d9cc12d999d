import { useState } from "react";

import { queryInstant, queryRange, type Series, stepMs } from "../api/prometheus";
import { type QueryResult, useApiQuery } from "../api/query";
import { FIGURE_STEPS, interpolate } from "../panels/panel";
import type { DashboardView } from "./view";

const LEAST_STEP_MS = 15_000;

/** Each query's result, at the end of the span or over all of it. A slow answer is not cut short by a live tick. */
export function usePanelQueries(
  queries: string[],
  type: "instant" | "range",
  view: DashboardView,
  visible: boolean,
): QueryResult<Series[][]> {
  const subject = JSON.stringify([view.scope, view.span.end - view.span.start, view.at]);
  const [asked, setAsked] = useState<{ subject: string; view: DashboardView }>();

  const { scope, span, at = span.end } = asked?.view ?? view;
  const length = (type === "instant" ? at : span.end) - span.start;
  const step =
    type === "instant" ? Math.ceil(length / FIGURE_STEPS / LEAST_STEP_MS) * LEAST_STEP_MS : stepMs(span);
  const texts = queries.map((query) => interpolate(query, scope, length, step));
  const results = useApiQuery(
    ["panel", type, texts, span.start, span.end, at],
    (signal) =>
      Promise.all(
        texts.map((text) =>
          type === "instant" ? queryInstant(text, at, signal) : queryRange(text, span, signal),
        ),
      ),
    { enabled: asked !== undefined },
  );
  if (visible && (asked?.subject !== subject || (span.end !== view.span.end && !results.loading))) {
    setAsked({ subject, view });
  }
  return results;
}
