import { valueOf } from "../api/prometheus";
import { byName, quantity } from "../format";
import type { StatPanel } from "../panels/panel";
import { QueryBoundary } from "../ui/QueryBoundary";
import { NoData } from "./NoData";
import { usePanelQueries } from "./usePanelQueries";
import type { PanelProps } from "./view";

export function StatView({ panel, view, visible }: PanelProps<StatPanel>) {
  const { query, of, unit, label } = panel;
  const results = usePanelQueries(of ? [query, of] : [query], "instant", view, visible);
  return (
    <QueryBoundary query={results}>
      {([series = [], wholes]) => {
        const [value, whole] = [valueOf(series[0]), valueOf(wholes?.[0])];
        if (value === undefined) {
          return (
            <>
              <p className="figure">
                <strong>-</strong>
              </p>
              <NoData panel={panel} view={view} />
            </>
          );
        }
        const names = label && series.map(({ labels }) => labels[label] ?? "").sort(byName);
        return (
          <>
            <p className="figure">
              <strong>{names ? names.join(", ") : quantity(value, unit)}</strong>
              {whole !== undefined && <span className="muted"> of {quantity(whole, unit)}</span>}
            </p>
            {whole !== undefined && (
              <div className="meter" aria-hidden>
                <i style={{ width: `${Math.min(100, (100 * value) / whole)}%` }} />
              </div>
            )}
          </>
        );
      }}
    </QueryBoundary>
  );
}
