import { useMemo } from "react";

import { POLL_MS, useGet } from "../../api/query";
import type { Cluster } from "../../api/types";
import { PanelGrid } from "../../dashboard/Dashboard";
import { ClusterBadges, HEALTH, HEALTHS } from "../../fleet/badges";
import { countCells, describeCount } from "../../fleet/HealthMap";
import { xids } from "../../panels/dashboards/shared";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { useTimeRange } from "../../router/timeRange";
import { Card } from "../../ui/Card";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { type Column, Table } from "../../ui/Table";

export default function ClustersPage() {
  const range = useTimeRange();
  const clusters = useGet("/api/clusters", {}, { pollMs: 5 * POLL_MS });
  const nodes = useGet("/api/health-map", {}, { pollMs: 5 * POLL_MS });
  const byCluster = useMemo(
    () => Map.groupBy(nodes.data?.items ?? [], ({ cluster }) => cluster),
    [nodes.data],
  );
  const nodesOf = ({ id }: Cluster) => byCluster.get(id) ?? [];
  const columns: Column<Cluster>[] = [
    {
      title: "Cluster",
      value: ({ id }) => id,
      cell: (cluster) => (
        <span className="row">
          <Link to={links.cluster(cluster.id)}>{cluster.id}</Link>
          <ClusterBadges cluster={cluster} />
        </span>
      ),
    },
    { title: "Customer", minor: true, value: ({ customer }) => customer },
    { title: "Nodes", numeric: true, value: (cluster) => nodesOf(cluster).length },
    ...HEALTHS.map((health) => ({
      title: `${HEALTH[health].word} GPUs`,
      numeric: true,
      minor: health !== "critical",
      value: (cluster: Cluster) => countCells(nodesOf(cluster))[health].gpus,
      cell: (cluster: Cluster) => describeCount(countCells(nodesOf(cluster))[health]),
    })),
  ];
  return (
    <Page title="Clusters" range={range}>
      <Card title="Health now" flush>
        <QueryBoundary query={nodes}>
          {() => (
            <QueryBoundary query={clusters}>
              {({ items }) => (
                <Table
                  label="Clusters"
                  rows={items}
                  rowKey={({ id }) => id}
                  columns={columns}
                  csv="clusters"
                  empty="No cluster is registered yet."
                />
              )}
            </QueryBoundary>
          )}
        </QueryBoundary>
      </Card>
      <PanelGrid panels={[xids]} view={{ scope: {}, span: range }} />
    </Page>
  );
}
