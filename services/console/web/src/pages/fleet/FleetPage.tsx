import { type CSSProperties, useMemo } from "react";

import { customerOf } from "../../api/clusters";
import { needsAttention } from "../../api/incidents";
import { POLL_MS, useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { Cluster, MapNode } from "../../api/types";
import { HEALTH, HEALTHS } from "../../fleet/badges";
import { countCells, describeCounts, HealthMap, MapLegend } from "../../fleet/HealthMap";
import { IncidentTable } from "../../fleet/IncidentTable";
import { byName, humanize, plural, quantity } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { useSearchParam } from "../../router/searchParams";
import { Badge } from "../../ui/Badge";
import { Card, Stat } from "../../ui/Card";
import { Filter } from "../../ui/Form";
import { Icon } from "../../ui/Icon";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { EmptyState } from "../../ui/status";
import { PagingFailures, usePagingFailures } from "./PagingFailures";
import { fleetParams } from "./params";

export default function FleetPage() {
  const [customer, setCustomer] = useSearchParam("customer");
  const params = fleetParams(customer);
  const clusters = useGet("/api/clusters", {}, { pollMs: 5 * POLL_MS });
  const nodes = useGet("/api/health-map", params.nodes, { pollMs: 2 * POLL_MS });
  const queue = useGet("/api/incidents", params.queue, { pollMs: POLL_MS });
  const paging = usePagingFailures();

  const active = clusters.data?.items.filter(({ state }) => state !== "retired") ?? [];
  const customers = [...new Set(active.map(customerOf))].sort();
  const shown = active.filter((cluster) => !customer || customerOf(cluster) === customer);
  const filter = (customers.length > 1 || customer) && (
    <Filter
      label="Customer"
      all="All customers"
      options={customers}
      value={customer}
      onChange={setCustomer}
    />
  );
  if (customer && clusters.data && shown.length === 0) {
    return (
      <Page title="Fleet" actions={filter}>
        <EmptyState title={`The customer "${customer}" has no cluster here`}>
          <Link to="/">Show the whole fleet</Link>
        </EmptyState>
      </Page>
    );
  }
  return (
    <Page
      title="Fleet"
      badges={shown.length > 0 && shown.every(({ simulated }) => simulated) && <Badge>Simulated</Badge>}
      actions={filter}
    >
      <PagingFailures {...paging} />
      <Totals nodes={nodes.superseded ? undefined : nodes.data?.items} clusters={shown.length} />
      <Card title="Incident queue" actions={<Link to="/incidents">All incidents</Link>} flush>
        <QueryBoundary query={queue}>
          {({ items }) => (
            <IncidentTable
              label="Incident queue"
              incidents={items.filter(needsAttention)}
              limit={6}
              empty={
                paging.failures.length > 0
                  ? "The queue is empty, but pages are not arriving."
                  : "No incident needs attention."
              }
            />
          )}
        </QueryBoundary>
      </Card>
      <Card title="GPU health" actions={<MapLegend />}>
        <QueryBoundary query={clusters}>
          {() => (
            <QueryBoundary query={nodes}>
              {({ items }) => <Maps clusters={shown} nodes={items} />}
            </QueryBoundary>
          )}
        </QueryBoundary>
      </Card>
    </Page>
  );
}

function Totals({ nodes, clusters }: { nodes?: MapNode[]; clusters: number }) {
  const counts = nodes && countCells(nodes);
  const total = counts && Object.values(counts).reduce((sum, { gpus }) => sum + gpus, 0);
  const size = nodes ? `${plural(nodes.length, "node")}, ${plural(clusters, "cluster")}` : "Not loaded yet";
  return (
    <div className="stats">
      <Stat title="GPUs" note={size}>
        {quantity(total)}
      </Stat>
      {HEALTHS.map((health) => {
        const [count, { word, tone }] = [counts?.[health], HEALTH[health]];
        const { gpus = 0, nodes = 0 } = count ?? {};
        const note = gpus ? `and ${plural(nodes, "node")} with no known GPU` : "with no known GPU";
        return (
          <Stat key={health} title={word} note={nodes > 0 && note}>
            <span className="toned" data-tone={gpus + nodes > 0 ? tone : undefined}>
              <Icon name={tone} />
              {gpus === 0 && nodes > 0 ? plural(nodes, "node") : quantity(count?.gpus)}
            </span>
          </Stat>
        );
      })}
    </div>
  );
}

function Maps({ clusters, nodes }: { clusters: Cluster[]; nodes: MapNode[] }) {
  const isAdmin = useHasAccess("admin");
  const byCluster = useMemo(() => Map.groupBy(nodes, ({ cluster }) => cluster), [nodes]);
  if (clusters.length === 0) {
    return (
      <EmptyState title="No cluster is registered yet">
        {isAdmin && <Link to="/onboarding">Add a cluster</Link>}
      </EmptyState>
    );
  }
  const largest = Math.max(...[...byCluster.values()].map(({ length }) => length));
  const [cell, tile] = largest <= 11 ? [10, "138px"] : largest <= 32 ? [8, "290px"] : [6, "340px"];
  const sorted = clusters.toSorted((a, b) => byName(customerOf(a), customerOf(b)) || byName(a.id, b.id));
  return (
    <ul className="maps" style={{ "--tile": tile } as CSSProperties}>
      {sorted.map(({ id, customer, state = "live" }) => {
        const own = byCluster.get(id);
        return (
          <li key={id}>
            <div>
              <div className="row">
                <h3>
                  <Link to={links.cluster(id)}>{id}</Link>
                </h3>
                {state !== "live" && <Badge>{humanize(state)}</Badge>}
              </div>
              <small>{customer}</small>
            </div>
            {own ? (
              <HealthMap cluster={id} nodes={own} cell={cell} />
            ) : (
              <span>
                <Badge tone="unknown">Unknown</Badge>
              </span>
            )}
            <small>{own ? describeCounts(own) : "No node has reported."}</small>
          </li>
        );
      })}
    </ul>
  );
}
