import type { Labels } from "../api/datasources";
import { queryInstant, stepMs } from "../api/prometheus";
import { useApiQuery } from "../api/query";
import { duration } from "../format";
import { interpolate, type MetricSource, type Panel } from "../panels/panel";
import { onNodes, select } from "../panels/selectors";
import { MEMORY_USED } from "../panels/sources";
import { QueryBoundary } from "../ui/QueryBoundary";
import { EmptyState } from "../ui/status";
import type { DashboardView } from "./view";

/** How old a sample may be and still count. */
const LOOKBACK_MS = 300_000;

interface Missing {
  source: MetricSource;
  /** So there is nothing to turn on. */
  arrivesNow: boolean;
}

async function firstMissing(
  needs: MetricSource[],
  { scope, span, at = span.end }: DashboardView,
  signal: AbortSignal,
): Promise<Missing | null> {
  const arrives = async (source: MetricSource, time: number) =>
    (await queryInstant(interpolate(`count(${select(source)})`, scope, 0, 0), time, signal)).length > 0;
  const arrived = await Promise.all(needs.map((source) => arrives(source, at)));
  const source = needs.find((_, index) => !arrived[index]);
  return source ? { source, arrivesNow: await arrives(source, Date.now()) } : null;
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
      : firstMissing(panel.needs, view, signal);
  });

  return (
    <QueryBoundary query={missing}>
      {(found) => {
        if (found === "amd") return <EmptyState title="Not available for AMD cards." />;
        if (found) {
          return (
            <EmptyState title="No data">
              <code>{found.source.metrics[0]}</code>{" "}
              {found.arrivesNow
                ? "arrives now, but did not at that time."
                : `is not arriving. ${found.source.fix}`}
            </EmptyState>
          );
        }
        const step = stepMs(view.span);
        return (
          <EmptyState title={panel.none ?? "Nothing here at this time."}>
            {panel.kind === "chart" &&
              step > LOOKBACK_MS &&
              `This range is read once in ${duration(step)}. A shorter one may show more.`}
          </EmptyState>
        );
      }}
    </QueryBoundary>
  );
}
