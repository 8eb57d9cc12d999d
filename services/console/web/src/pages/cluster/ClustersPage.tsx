import { useMemo } from "react";

import type { Paged } from "../../api/client";
import type { Cluster, MapNode } from "../../api/inventory";
import { LIVE_MS, useGet } from "../../api/load";
import { Panels } from "../../dashboard/Dashboard";
import { ClusterBadges, HEALTH, HEALTHS } from "../../fleet/badges";
import { countGpus } from "../../fleet/HealthMap";
import { xids } from "../../panels/dashboards/shared";
import { links } from "../../shell/links";
import { Page } from "../../shell/Page";
import { useRange } from "../../shell/range";
import { Link } from "../../shell/router";
import { Card } from "../../ui/Card";
import { Load } from "../../ui/State";
import { type Column, Table } from "../../ui/Table";

export default function ClustersPage() {
  const range = useRange();
  const clusters = useGet<Paged<Cluster>>("/api/clusters", {}, 5 * LIVE_MS);
  const nodes = useGet<Paged<MapNode>>("/api/health-map", {}, 5 * LIVE_MS);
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
      value: (cluster: Cluster) => countGpus(nodesOf(cluster))[health],
    })),
  ];
  return (
    <Page title="Clusters" range={range}>
      <Card title="Health now" flush>
        <Load from={nodes}>
          {() => (
            <Load from={clusters}>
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
            </Load>
          )}
        </Load>
      </Card>
      <Panels panels={[xids]} view={{ scope: {}, span: range }} />
    </Page>
  );
}
