import { useLoad } from "../api/load";
import { queryAt } from "../api/prometheus";
import { fill, type Panel, type Source } from "../panels/panel";
import { onNodes, select } from "../panels/series";
import { MEMORY_USED } from "../panels/sources";
import { Empty, Load } from "../ui/State";
import type { View } from "./reading";

async function absent(
  needs: Source[],
  { scope, span, at = span.end }: View,
  signal: AbortSignal,
): Promise<Source[]> {
  const probe = (source: Source) => fill(`count(${select(source)})`, scope, 0, 0);
  const counts = await Promise.all(needs.map((source) => queryAt(probe(source), at, signal)));
  return needs.filter((_, index) => counts[index]?.length === 0);
}

async function hasOnlyAmd({ scope, span, at = span.end }: View, signal: AbortSignal): Promise<boolean> {
  const query = `count by (__name__) (${onNodes(MEMORY_USED, { keep: ["__name__"] })})`;
  const found = await queryAt(fill(query, scope, 0, 0), at, signal);
  return found.length > 0 && found.every(({ labels }) => !labels.__name__?.startsWith("DCGM_"));
}

/** Says why a panel is empty: which metric the cluster does not send, and how to turn it on. */
export function Missing({ panel, view }: { panel: Panel; view: View }) {
  const key = JSON.stringify([panel.title, view.scope, Math.floor(view.span.end / 60_000)]);
  const missing = useLoad(key, async (signal) => {
    const isNvidias = panel.needs.some(({ nvidiaOnly }) => nvidiaOnly);
    return isNvidias && (await hasOnlyAmd(view, signal))
      ? ("amd" as const)
      : absent(panel.needs, view, signal);
  });

  return (
    <Load from={missing}>
      {(found) => {
        if (found === "amd") return <Empty title="Not available for AMD cards." />;
        const [source] = found;
        return source ? (
          <Empty title="No data">
            <code>{source.metrics[0]}</code> is not arriving. {source.fix}
          </Empty>
        ) : (
          <Empty title={panel.none ?? "Nothing here at this time."} />
        );
      }}
    </Load>
  );
}
