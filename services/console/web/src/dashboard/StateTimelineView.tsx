import { useState } from "react";

import { type Series, stepMs, valueOf } from "../api/prometheus";
import { byName, dateTime, duration } from "../format";
import type { StateMapping, StateTimelinePanel } from "../panels/panel";
import { Badge } from "../ui/Badge";
import { QueryBoundary } from "../ui/QueryBoundary";
import { NoData } from "./NoData";
import { usePanelQueries } from "./usePanelQueries";
import { legendOf, type PanelProps } from "./view";

const SHOWN = 8;

interface Segment {
  start: number;
  end: number;
  state: StateMapping;
}

/** A point stands for the step that ends at it. */
function segments({ points }: Series, states: StateMapping[], step: number): Segment[] {
  const found: Segment[] = [];
  for (const [end, value] of points) {
    const [last, state] = [found.at(-1), states.find((each) => each.value === value)];
    const start = Math.max(end - step, last?.end ?? 0);
    if (last && last.state === state && last.end === start) last.end = end;
    else if (state) found.push({ start, end, state });
  }
  return found;
}

const criticalMs = (row: Segment[]) =>
  row.reduce((sum, { start, end, state }) => sum + (state.tone === "critical" ? end - start : 0), 0);

/** One strip for each series, those with the most trouble first. Its badge is the state at the end of the range. */
export function StateTimelineView({ panel, view, visible }: PanelProps<StateTimelinePanel>) {
  const results = usePanelQueries([panel.perStep ?? panel.query], "range", view, visible);
  const atEnd = { scope: view.scope, span: { ...view.span, end: view.rangeEnd ?? view.span.end } };
  const latest = usePanelQueries([panel.query], "instant", atEnd, visible);
  const [all, setAll] = useState(false);
  const { start, end } = view.span;
  const percent = (time: number) => Math.min(100, Math.max(0, (100 * (time - start)) / (end - start)));
  const strip = (stretch: Segment) => (
    <i
      key={stretch.start}
      data-tone={stretch.state.tone}
      style={{ left: `${percent(stretch.start)}%`, right: `${100 - percent(stretch.end)}%` }}
      title={`${stretch.state.text} from ${dateTime(stretch.start)} for ${duration(stretch.end - stretch.start)}`}
    />
  );
  const badge = (now: Series[], name: string) => {
    const value = valueOf(now.find(({ labels }) => legendOf(panel.legend, labels) === name));
    const { text = "Not reported", tone = "unknown" } =
      panel.states.find((each) => each.value === value) ?? {};
    return <Badge tone={tone}>{text}</Badge>;
  };
  const both = {
    ...results,
    data: results.data && latest.data && [...results.data, ...latest.data],
    error: results.error ?? latest.error,
    superseded: results.superseded || latest.superseded,
  };
  return (
    <QueryBoundary query={both}>
      {([series = [], now = []]) => {
        if (series.length === 0) return <NoData panel={panel} view={view} />;
        const rows = series
          .map((each) => ({
            name: legendOf(panel.legend, each.labels),
            row: segments(each, panel.states, stepMs(view.span)),
          }))
          .sort((a, b) => criticalMs(b.row) - criticalMs(a.row) || byName(a.name, b.name));
        return (
          <>
            <ul className="states">
              {rows.slice(0, all ? undefined : SHOWN).map(({ name, row }) => (
                <li key={name}>
                  <span>{name}</span>
                  <div role="img" aria-label={row.map(({ state }) => state.text).join(", then ")}>
                    {row.map(strip)}
                  </div>
                  {badge(now, name)}
                </li>
              ))}
            </ul>
            {!all && rows.length > SHOWN && (
              <button className="quiet" onClick={() => setAll(true)}>
                Show all {rows.length}
              </button>
            )}
          </>
        );
      }}
    </QueryBoundary>
  );
}
