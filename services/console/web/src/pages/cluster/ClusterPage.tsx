import { type Paged, path, url } from "../../api/client";
import { type Incident, needsAttention, QUEUE } from "../../api/incidents";
import type { Cluster, MapNode } from "../../api/inventory";
import { LIVE_MS, useGet } from "../../api/load";
import { Dashboard } from "../../dashboard/Dashboard";
import { useQueries } from "../../dashboard/reading";
import { ClusterBadges, HealthBadge, HEALTHS } from "../../fleet/badges";
import { describeCounts, HealthMap, MapLegend } from "../../fleet/HealthMap";
import { IncidentTable } from "../../fleet/IncidentTable";
import { byName } from "../../format";
import { cluster as dashboard } from "../../panels/dashboards/cluster";
import { pools } from "../../panels/series";
import { links } from "../../shell/links";
import { Page } from "../../shell/Page";
import { useRange } from "../../shell/range";
import { Link, useParam } from "../../shell/router";
import type { PageProps } from "../../shell/routes";
import { Card } from "../../ui/Card";
import { Filter } from "../../ui/Form";
import { Empty, Load } from "../../ui/State";

const UNWELL_SHOWN = 6;

export default function ClusterPage({ params: { cluster } }: PageProps<"cluster">) {
  const range = useRange();
  const [pool, setPool] = useParam("pool");
  const spec = useGet<Cluster>(path`/api/clusters/${cluster}`);
  const pooled = useQueries([pools], "at", { scope: { cluster }, span: range }, true).data?.[0];
  const byPool = Map.groupBy(pooled ?? [], ({ labels }) => labels.pool ?? "");
  const nodes = pool ? (byPool.get(pool) ?? []).map(({ labels }) => labels.node ?? "") : undefined;
  const names = [...byPool.keys()].filter(Boolean).sort(byName);

  const view = { scope: { cluster, nodes }, span: range };
  const actions = (
    <>
      <Link className="button" to={url("/jobs", { cluster })}>
        Jobs
      </Link>
      <Link className="button" to={links.logs({ cluster })}>
        Logs
      </Link>
      <Link className="button" to={links.onboarding(cluster)}>
        Signals and coverage
      </Link>
      <span
        title={names.length ? undefined : "Pools come from kube_node_labels: see --metric-labels-allowlist."}
      >
        <Filter label="Node pool" all="All node pools" options={names} value={pool} onChange={setPool} />
      </span>
    </>
  );
  return (
    <Page
      title={cluster}
      crumbs={[["Clusters", "/clusters"]]}
      badges={spec.data && <ClusterBadges cluster={spec.data} />}
      about={spec.data && `Customer ${spec.data.customer}`}
      actions={actions}
      range={range}
    >
      <Load from={spec}>
        {() =>
          (!pool || pooled) && (
            <>
              <Dashboard sections={dashboard.sections.slice(0, 1)} view={view} />
              <Health cluster={cluster} names={nodes} />
              <Dashboard sections={dashboard.sections.slice(1)} view={view} />
            </>
          )
        }
      </Load>
    </Page>
  );
}

function Health({ cluster, names }: { cluster: string; names?: string[] }) {
  const nodes = useGet<Paged<MapNode>>("/api/health-map", { cluster }, 2 * LIVE_MS);
  const queue = useGet<Paged<Incident>>("/api/incidents", { ...QUEUE, cluster }, 2 * LIVE_MS);
  const pool = names && new Set(names);
  const inPool = (node: string | null) => !pool || !node || pool.has(node);
  return (
    <div className="columns even">
      <Card title="GPU health" actions={<MapLegend />}>
        <Load from={nodes}>
          {({ items }) => {
            const shown = items.filter(({ name }) => inPool(name));
            if (shown.length === 0) return <Empty title="No node has reported." />;
            return (
              <div className="stack">
                <HealthMap cluster={cluster} nodes={shown} cell={shown.length <= 32 ? 14 : 7} />
                <small>{describeCounts(shown)}</small>
                <Unwell nodes={shown} />
              </div>
            );
          }}
        </Load>
      </Card>
      <Card
        title="Open incidents"
        actions={<Link to={url("/incidents", { cluster })}>All incidents</Link>}
        flush
      >
        <Load from={queue}>
          {({ items }) => (
            <IncidentTable
              label="Open incidents"
              incidents={items.filter((each) => needsAttention(each) && inPool(each.node))}
              empty="No incident needs attention."
              limit={4}
              brief
            />
          )}
        </Load>
      </Card>
    </div>
  );
}

function Unwell({ nodes }: { nodes: MapNode[] }) {
  const unwell = nodes
    .filter(({ health }) => health !== "healthy")
    .sort((a, b) => HEALTHS.indexOf(a.health) - HEALTHS.indexOf(b.health));
  if (unwell.length === 0) return null;
  return (
    <div className="row">
      {unwell.slice(0, UNWELL_SHOWN).map(({ cluster, name, health }) => (
        <span key={name}>
          <HealthBadge health={health} /> <Link to={links.node(cluster, name)}>{name}</Link>
        </span>
      ))}
      {unwell.length > UNWELL_SHOWN && <small>and {unwell.length - UNWELL_SHOWN} more</small>}
    </div>
  );
}
