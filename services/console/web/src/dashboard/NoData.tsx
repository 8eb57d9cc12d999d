import type { Labels } from "../api/datasources";
import { queryInstant } from "../api/prometheus";
import { useApiQuery } from "../api/query";
import { interpolate, type MetricSource, type Panel } from "../panels/panel";
import { onNodes, select } from "../panels/selectors";
import { MEMORY_USED } from "../panels/sources";
import { QueryBoundary } from "../ui/QueryBoundary";
import { EmptyState } from "../ui/status";
import type { DashboardView } from "./view";

async function missingSources(
  needs: MetricSource[],
  { scope, span, at = span.end }: DashboardView,
  signal: AbortSignal,
): Promise<MetricSource[]> {
  const probe = (source: MetricSource) => interpolate(`count(${select(source)})`, scope, 0, 0);
  const counts = await Promise.all(needs.map((source) => queryInstant(probe(source), at, signal)));
  return needs.filter((_, index) => counts[index]?.length === 0);
}

async function hasOnlyAmd(
  { scope, span, at = span.end }: DashboardView,
  signal: AbortSignal,
): Promise<boolean> {
  const query = `count by (__name__, vendor) (${onNodes(MEMORY_USED, { keep: ["__name__", "vendor"] })})`;
  const found = await queryInstant(interpolate(query, scope, 0, 0), at, signal);
  const isAmds = ({ __name__: metric, vendor }: Labels) =>
    vendor === "amd" || MEMORY_USED.spellings.some(({ name, sender }) => sender === "amd" && name === metric);
  return found.length > 0 && found.every(({ labels }) => isAmds(labels));
}

/** Says why a panel is empty: which metric the cluster does not send, and how to turn it on. */
export function NoData({ panel, view }: { panel: Panel; view: DashboardView }) {
  const key = ["missing sources", panel.needs, view.scope, Math.floor((view.at ?? view.span.end) / 60_000)];
  const missing = useApiQuery(key, async (signal) => {
    const isNvidias = panel.needs.some(({ nvidiaOnly }) => nvidiaOnly);
    return isNvidias && (await hasOnlyAmd(view, signal))
      ? ("amd" as const)
      : missingSources(panel.needs, view, signal);
  });

  return (
    <QueryBoundary query={missing}>
      {(found) => {
        if (found === "amd") return <EmptyState title="Not available for AMD cards." />;
        const [source] = found;
        return source ? (
          <EmptyState title="No data">
            <code>{source.metrics[0]}</code> is not arriving. {source.fix}
          </EmptyState>
        ) : (
          <EmptyState title={panel.none ?? "Nothing here at this time."} />
        );
      }}
    </QueryBoundary>
  );
}
