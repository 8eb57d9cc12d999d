import { queryInstant, quoted, valueOf } from "../../api/prometheus";
import { useApiQuery, useGet } from "../../api/query";
import { duration, number, plural } from "../../format";
import { identities } from "../../panels/gpuQueries";
import { interpolate } from "../../panels/panel";
import { activePorts, onNodes } from "../../panels/selectors";
import { Badge } from "../../ui/Badge";
import { Card, DescriptionList } from "../../ui/Card";
import { QueryBoundary } from "../../ui/QueryBoundary";

const EVERY_MS = 15_000;
const MAX_SKEW_S = 5;
const GPU_SOURCE = "the agent or a GPU exporter";

function queries(cluster: string): string[] {
  const own = `cluster=${quoted(cluster)}`;
  const clock = `node_time_seconds{${own}}`;
  return [
    `sum(max by (node, resource) (kube_node_status_capacity{${own}, resource=~"(nvidia|amd)_com_gpu"}))`,
    interpolate(`group by (model) (${identities(onNodes)})`, { cluster }, 0, 0),
    interpolate(activePorts(), { cluster }, 0, 0),
    `max(abs(${clock} - timestamp(${clock})) or abs(node_timex_offset_seconds{${own}}))`,
  ];
}

/** "30 nodes with 8, 1 node with 7": the commonest first, so that the odd one stands out. */
function tally(counts: number[]): string {
  const groups = [...Map.groupBy(counts, (count) => count)].sort(([, a], [, b]) => b.length - a.length);
  return groups.map(([count, nodes]) => `${plural(nodes.length, "node")} with ${count}`).join(", ");
}

export function HardwareSummary({ cluster }: { cluster: string }) {
  const nodes = useGet("/api/nodes", { query: { cluster } }, { pollMs: EVERY_MS }).data?.items ?? [];
  const measured = useApiQuery(
    ["hardware summary", cluster],
    (signal) => Promise.all(queries(cluster).map((query) => queryInstant(query, Date.now(), signal))),
    { pollMs: EVERY_MS },
  );
  const gpus = nodes.map((node) => node.gpus.length);
  const total = gpus.reduce((sum, count) => sum + count, 0);
  const needs = (source: string) => <span className="muted">Needs {source}</span>;
  return (
    <Card title="5. Check the hardware">
      <QueryBoundary query={measured}>
        {([capacity = [], models = [], ports = [], skews = []]) => {
          const [offered, skew] = [valueOf(capacity[0]), valueOf(skews[0])];
          const names = models.map(({ labels }) => labels.model ?? "Not named");
          return (
            <DescriptionList
              items={[
                ["GPUs reporting", total ? `${number(total)}: ${tally(gpus)}` : needs(GPU_SOURCE)],
                ["Kubernetes offers", offered === undefined ? needs("kube-state-metrics") : number(offered)],
                ["Models", names.join(", ") || needs(GPU_SOURCE)],
                [
                  "Active fabric ports",
                  tally(ports.map((node) => valueOf(node) ?? 0)) ||
                    needs("the agent or node_infiniband_state_id"),
                ],
                [
                  "Worst clock skew",
                  skew === undefined ? (
                    needs("node_time_seconds")
                  ) : (
                    <Badge tone={skew > MAX_SKEW_S ? "warning" : "good"}>{duration(skew * 1000)}</Badge>
                  ),
                ],
              ]}
            />
          );
        }}
      </QueryBoundary>
    </Card>
  );
}
