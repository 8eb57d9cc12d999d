import { POLL_MS, useGet } from "../../api/query";
import type { Trend } from "../../api/types";
import { Dashboard } from "../../dashboard/Dashboard";
import { HealthBadge } from "../../fleet/badges";
import { GpuHistoryCard } from "../../fleet/GpuHistoryCard";
import { number } from "../../format";
import { gpu as dashboard } from "../../panels/dashboards/node";
import { links } from "../../router/links";
import type { PageProps } from "../../router/Routes";
import { useTimeRange } from "../../router/timeRange";
import { Card, DescriptionList } from "../../ui/Card";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { EmptyState } from "../../ui/status";
import { Time } from "../../ui/Time";
import { RemoveButton } from "./RemoveButton";

const growth = (trend?: Trend | null) =>
  trend && `${number(trend.day)} in a day, ${number(trend.week)} in a week, ${number(trend.total)} in all`;

export default function GpuPage({ params: { cluster, node, gpu } }: PageProps<"cluster" | "node" | "gpu">) {
  const range = useTimeRange();
  const detail = useGet(
    "/api/clusters/{id}/nodes/{node}",
    { path: { id: cluster, node } },
    { pollMs: 2 * POLL_MS },
  );
  const card = detail.data?.gpus.find(({ index }) => index === gpu);
  return (
    <Page
      title={`GPU ${gpu}`}
      crumbs={[
        ["Clusters", "/clusters"],
        [cluster, links.cluster(cluster)],
        [node, links.node(cluster, node)],
      ]}
      badges={
        card && (
          <>
            {!range.live && <span className="muted">Now</span>}
            <HealthBadge health={card.health} />
          </>
        )
      }
      actions={detail.data && card && <RemoveButton node={detail.data} gpu={card} />}
      range={range}
    >
      <QueryBoundary query={detail}>
        {() =>
          card ? (
            <div className="columns even">
              <Card title="Hardware">
                <DescriptionList
                  items={[
                    ["Model", card.model],
                    ["UUID", <code>{card.uuid}</code>],
                    ["Serial", card.serial],
                    ["PCI", card.pci && <code>{card.pci}</code>],
                    ["Driver", card.driver],
                    ["Last heard", <Time at={card.last_seen_at} />],
                    ["Corrected errors", growth(card.corrected_errors)],
                    ["Remapped rows", growth(card.remapped_rows)],
                  ]}
                />
              </Card>
              <GpuHistoryCard uuid={card.uuid} />
            </div>
          ) : (
            <EmptyState title="This node has no such GPU now." />
          )
        }
      </QueryBoundary>
      <Dashboard
        sections={dashboard.sections}
        view={{ scope: { cluster, nodes: [node], gpu }, span: range }}
      />
    </Page>
  );
}
