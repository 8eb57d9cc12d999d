import { useMemo } from "react";

import { PeerChart } from "../chart/PeerChart";
import type { Line } from "../chart/plot";
import { TimeChart } from "../chart/TimeChart";
import { byName } from "../format";
import type { ChartPanel } from "../panels/panel";
import { QueryBoundary } from "../ui/QueryBoundary";
import { NoData } from "./NoData";
import { usePanelQueries } from "./usePanelQueries";
import { defaultResource, legendOf, type PanelProps } from "./view";

export function ChartView({ panel, view, visible }: PanelProps<ChartPanel>) {
  const queries = panel.lines.map(({ query }) => query);
  const results = usePanelQueries(queries, "range", view, visible);
  const lines = useMemo(
    () =>
      panel.lines.flatMap(({ legend }, index) =>
        (results.data?.[index] ?? [])
          .map(({ labels, points }): Line => {
            const resource = labels.node ? { node: labels.node } : undefined;
            return { name: legendOf(legend, labels), points, resource };
          })
          .sort((a, b) => byName(a.name, b.name)),
      ),
    [panel, results.data],
  );
  const Chart = panel.ranked ? PeerChart : TimeChart;
  return (
    <QueryBoundary query={results}>
      {() =>
        lines.length === 0 ? (
          <NoData panel={panel} view={view} />
        ) : (
          <Chart
            label={panel.title}
            lines={lines}
            unit={panel.unit}
            span={view.span}
            annotations={view.annotations}
            resource={defaultResource(view)}
          />
        )
      }
    </QueryBoundary>
  );
}
