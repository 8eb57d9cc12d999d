import { useClusterIds } from "../../api/clusters";
import { POLL_MS, useGet } from "../../api/query";
import type { PoolVersions } from "../../api/types";
import { componentName } from "../../fleet/components";
import { plural } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { useSearchParam } from "../../router/searchParams";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Filter } from "../../ui/Form";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { type Column, Table } from "../../ui/Table";

type Difference = PoolVersions & PoolVersions["differing"][number];

const POOL: Column<PoolVersions> = { title: "Pool", minor: true, value: ({ pool }) => pool };
const COMPONENT: Column<PoolVersions> = { title: "Component", wrap: true, value: componentName };

const DIFFERENCE_COLUMNS: Column<Difference>[] = [
  {
    title: "Node",
    wrap: true,
    value: ({ node }) => node,
    cell: ({ cluster, node }) => <Link to={links.node(cluster, node)}>{node}</Link>,
  },
  { title: "Cluster", minor: true, value: ({ cluster }) => cluster },
  POOL,
  COMPONENT,
  { title: "Its version", value: ({ version }) => version },
  { title: "Pool's version", minor: true, value: ({ usual }) => usual },
];

const POOL_COLUMNS: Column<PoolVersions>[] = [
  {
    title: "Cluster",
    wrap: true,
    value: ({ cluster }) => cluster,
    cell: ({ cluster }) => <Link to={links.cluster(cluster)}>{cluster}</Link>,
  },
  POOL,
  COMPONENT,
  { title: "Version", value: ({ usual }) => usual },
  { title: "Nodes", numeric: true, minor: true, value: ({ nodes }) => nodes },
  {
    title: "Differing",
    numeric: true,
    minor: true,
    value: ({ differing }) => differing.length,
    cell: ({ differing }) =>
      differing.length > 0 ? <Badge tone="warning">{plural(differing.length, "node")}</Badge> : "-",
  },
];

const keyOf = ({ cluster, pool, component, model }: PoolVersions) =>
  JSON.stringify([cluster, pool, component, model]);

export default function VersionsPage() {
  const clusters = useClusterIds();
  const [cluster, setCluster] = useSearchParam("cluster");
  const versions = useGet("/api/versions", { query: { cluster } }, { pollMs: 10 * POLL_MS });
  return (
    <Page
      title="Versions"
      about="A pool's version is that of most of its nodes. Firmware versions come from the agent."
      actions={
        <Filter label="Cluster" all="All clusters" options={clusters} value={cluster} onChange={setCluster} />
      }
    >
      <QueryBoundary query={versions}>
        {({ items }) => (
          <>
            <Card title="Nodes that differ from their pool" flush>
              <Table
                label="Nodes that differ"
                rows={items.flatMap((pool) => pool.differing.map((node) => ({ ...pool, ...node })))}
                columns={DIFFERENCE_COLUMNS}
                rowKey={(row) => keyOf(row) + row.node}
                limit={15}
                csv="differing-nodes"
                stacked
                empty="No node differs from its pool."
              />
            </Card>
            <Card title="Pools" flush>
              <Table
                label="Pools"
                rows={items}
                columns={POOL_COLUMNS}
                rowKey={keyOf}
                csv="pool-versions"
                stacked
                empty="No node has reported a version."
              />
            </Card>
          </>
        )}
      </QueryBoundary>
    </Page>
  );
}
