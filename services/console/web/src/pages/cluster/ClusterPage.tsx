import { customerOf } from "../../api/clusters";
import { needsAttention, QUEUE_FILTER } from "../../api/incidents";
import { POLL_MS, useGet } from "../../api/query";
import type { MapNode } from "../../api/types";
import { Dashboard } from "../../dashboard/Dashboard";
import { usePanelQueries } from "../../dashboard/usePanelQueries";
import { ClusterBadges, HealthBadge, HEALTHS } from "../../fleet/badges";
import { describeCounts, HealthMap, MapLegend } from "../../fleet/HealthMap";
import { IncidentTable } from "../../fleet/IncidentTable";
import { byName, dateTime, plural } from "../../format";
import { cluster as dashboard } from "../../panels/dashboards/cluster";
import { pools } from "../../panels/selectors";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import type { PageProps } from "../../router/Routes";
import { useSearchParam } from "../../router/searchParams";
import { useTimeRange } from "../../router/timeRange";
import { Notice } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Filter } from "../../ui/Form";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { EmptyState } from "../../ui/status";
import { url } from "../../url";

const UNHEALTHY_SHOWN = 6;

export default function ClusterPage({ params: { cluster } }: PageProps<"cluster">) {
  const range = useTimeRange();
  const [pool, setPool] = useSearchParam("pool");
  const spec = useGet("/api/clusters/{id}", { path: { id: cluster } });
  const pooled = usePanelQueries([pools], "instant", { scope: { cluster }, span: range }, true).data?.[0];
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
      about={spec.data && `Customer ${customerOf(spec.data)}`}
      actions={actions}
      range={range}
    >
      <MaintenanceNotices cluster={cluster} />
      <QueryBoundary query={spec}>
        {() =>
          (!pool || pooled) && (
            <>
              <Dashboard sections={dashboard.sections.slice(0, 1)} view={view} />
              <ClusterHealth cluster={cluster} names={nodes} isPast={!range.live} />
              <Dashboard sections={dashboard.sections.slice(1)} view={view} />
            </>
          )
        }
      </QueryBoundary>
    </Page>
  );
}

function MaintenanceNotices({ cluster }: { cluster: string }) {
  const announced = useGet("/api/maintenance", {}, { pollMs: 10 * POLL_MS }).data?.items ?? [];
  return announced
    .filter((maintenance) => maintenance.cluster === cluster)
    .map(({ id, nodes, starts_at, ends_at, reason }) => (
      <Notice key={id} tone="info">
        <Link to={links.maintenance}>Maintenance</Link> of{" "}
        {nodes.length > 0 ? plural(nodes.length, "node") : "all nodes"} from {dateTime(starts_at)} to{" "}
        {dateTime(ends_at)}: {reason}
      </Notice>
    ));
}

interface HealthProps {
  cluster: string;
  names?: string[];
  /** Health has no history, so beside a past range it must say that it is today's. */
  isPast: boolean;
}

function ClusterHealth({ cluster, names, isPast }: HealthProps) {
  const nodes = useGet("/api/health-map", { query: { cluster } }, { pollMs: 2 * POLL_MS });
  const queue = useGet("/api/incidents", { query: { ...QUEUE_FILTER, cluster } }, { pollMs: 2 * POLL_MS });
  const pool = names && new Set(names);
  const inPool = (node?: string | null) => !pool || !node || pool.has(node);
  return (
    <div className="columns even">
      <Card title={isPast ? "GPU health now" : "GPU health"} actions={<MapLegend />}>
        <QueryBoundary query={nodes}>
          {({ items }) => {
            const shown = items.filter(({ name }) => inPool(name));
            if (shown.length === 0) return <EmptyState title="No node has reported." />;
            return (
              <div className="stack">
                <HealthMap cluster={cluster} nodes={shown} cell={shown.length <= 32 ? 14 : 7} />
                <small>{describeCounts(shown)}</small>
                <UnhealthyNodes nodes={shown} />
              </div>
            );
          }}
        </QueryBoundary>
      </Card>
      <Card
        title={isPast ? "Open incidents now" : "Open incidents"}
        actions={<Link to={url("/incidents", { cluster })}>All incidents</Link>}
        flush
      >
        <QueryBoundary query={queue}>
          {({ items }) => (
            <IncidentTable
              label="Open incidents"
              incidents={items.filter((each) => needsAttention(each) && inPool(each.node))}
              empty="No incident needs attention."
              limit={4}
              brief
            />
          )}
        </QueryBoundary>
      </Card>
    </div>
  );
}

function UnhealthyNodes({ nodes }: { nodes: MapNode[] }) {
  const unhealthy = nodes
    .filter(({ health }) => health !== "healthy")
    .sort((a, b) => HEALTHS.indexOf(a.health) - HEALTHS.indexOf(b.health));
  if (unhealthy.length === 0) return null;
  return (
    <div className="row">
      {unhealthy.slice(0, UNHEALTHY_SHOWN).map(({ cluster, name, health }) => (
        <span key={name}>
          <HealthBadge health={health} /> <Link to={links.node(cluster, name)}>{name}</Link>
        </span>
      ))}
      {unhealthy.length > UNHEALTHY_SHOWN && <small>and {unhealthy.length - UNHEALTHY_SHOWN} more</small>}
    </div>
  );
}
