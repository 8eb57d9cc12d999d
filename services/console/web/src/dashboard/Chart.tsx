import { useMemo } from "react";

import { type Line, TimeChart } from "../chart/TimeChart";
import { byName } from "../format";
import type { ChartPanel } from "../panels/panel";
import { Load } from "../ui/State";
import { Missing } from "./Missing";
import { rank } from "./rank";
import { legendOf, type PanelProps, placeOf, useQueries } from "./reading";

export function Chart({ panel, view, visible }: PanelProps<ChartPanel>) {
  const queries = panel.lines.map(({ query }) => query);
  const results = useQueries(queries, "over", view, visible);
  const lines = useMemo(() => {
    const all = panel.lines.flatMap(({ legend }, index) =>
      (results.data?.[index] ?? [])
        .map(({ labels, points }): Line => {
          const place = labels.node ? { node: labels.node } : undefined;
          return { name: legendOf(legend, labels), points, place };
        })
        .sort((a, b) => byName(a.name, b.name)),
    );
    return panel.ranked ? rank(all) : all;
  }, [panel, results.data]);
  return (
    <Load from={results}>
      {() =>
        lines.length === 0 ? (
          <Missing panel={panel} view={view} />
        ) : (
          <TimeChart
            label={panel.title}
            lines={lines}
            unit={panel.unit}
            span={view.span}
            marks={view.marks}
            place={placeOf(view)}
          />
        )
      }
    </Load>
  );
}
