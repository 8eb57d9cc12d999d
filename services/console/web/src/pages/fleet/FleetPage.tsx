import { type CSSProperties, useMemo } from "react";

import type { Paged } from "../../api/client";
import { type Incident, needsAttention } from "../../api/incidents";
import type { Cluster, MapNode } from "../../api/inventory";
import { LIVE_MS, useGet } from "../../api/load";
import { HEALTH, HEALTHS } from "../../fleet/badges";
import { countGpus, describeCounts, HealthMap, MapLegend } from "../../fleet/HealthMap";
import { IncidentTable } from "../../fleet/IncidentTable";
import { byName, number, plural, words } from "../../format";
import { links } from "../../shell/links";
import { Page } from "../../shell/Page";
import { Link, useParam } from "../../shell/router";
import { useMay } from "../../shell/session";
import { Badge } from "../../ui/Badge";
import { Card, Stat } from "../../ui/Card";
import { Filter } from "../../ui/Form";
import { Icon } from "../../ui/Icon";
import { Empty, Load } from "../../ui/State";
import { fleetAddresses } from "./addresses";

export default function FleetPage() {
  const [customer, setCustomer] = useParam("customer");
  const addresses = fleetAddresses(customer);
  const clusters = useGet<Paged<Cluster>>(addresses.clusters, {}, 5 * LIVE_MS);
  const nodes = useGet<Paged<MapNode>>(addresses.nodes, {}, 2 * LIVE_MS);
  const queue = useGet<Paged<Incident>>(addresses.queue, {}, LIVE_MS);

  const active = clusters.data?.items.filter(({ state }) => state !== "retired") ?? [];
  const customers = [...new Set(active.map((cluster) => cluster.customer))].sort();
  const shown = active.filter((cluster) => !customer || cluster.customer === customer);
  const filter = (customers.length > 1 || customer) && (
    <Filter
      label="Customer"
      all="All customers"
      options={customers}
      value={customer}
      onChange={setCustomer}
    />
  );
  return (
    <Page
      title="Fleet"
      badges={shown.length > 0 && shown.every(({ simulated }) => simulated) && <Badge>Simulated</Badge>}
      actions={filter}
    >
      <Totals nodes={nodes.data?.items} clusters={shown.length} />
      <Card title="Incident queue" actions={<Link to="/incidents">All incidents</Link>} flush>
        <Load from={queue}>
          {({ items }) => (
            <IncidentTable
              label="Incident queue"
              incidents={items.filter(needsAttention)}
              limit={6}
              empty="No incident needs attention."
            />
          )}
        </Load>
      </Card>
      <Card title="GPU health" actions={<MapLegend />}>
        <Load from={clusters}>
          {() => (
            <Load from={nodes}>
              {({ items }) => <Maps clusters={shown} nodes={items} customer={customer} />}
            </Load>
          )}
        </Load>
      </Card>
    </Page>
  );
}

function Totals({ nodes, clusters }: { nodes?: MapNode[]; clusters: number }) {
  const counts = nodes && countGpus(nodes);
  const total = counts && Object.values(counts).reduce((sum, count) => sum + count);
  return (
    <div className="stats">
      <Stat title="GPUs" note={`${plural(nodes?.length ?? 0, "node")}, ${plural(clusters, "cluster")}`}>
        {total === undefined ? "-" : number(total)}
      </Stat>
      {HEALTHS.map((health) => (
        <Stat key={health} title={HEALTH[health].word}>
          <span className="toned" data-tone={counts?.[health] ? HEALTH[health].tone : undefined}>
            <Icon name={HEALTH[health].tone} />
            {counts ? number(counts[health]) : "-"}
          </span>
        </Stat>
      ))}
    </div>
  );
}

function Maps({ clusters, nodes, customer }: { clusters: Cluster[]; nodes: MapNode[]; customer: string }) {
  const isAdmin = useMay("admin");
  const byCluster = useMemo(() => Map.groupBy(nodes, ({ cluster }) => cluster), [nodes]);
  if (clusters.length === 0 && customer) {
    return (
      <Empty title={`The customer "${customer}" has no cluster here`}>
        <Link to="/">Show the whole fleet</Link>
      </Empty>
    );
  }
  if (clusters.length === 0) {
    return (
      <Empty title="No cluster is registered yet">
        {isAdmin && <Link to="/onboarding">Add a cluster</Link>}
      </Empty>
    );
  }
  const largest = Math.max(...[...byCluster.values()].map(({ length }) => length));
  const [cell, tile] = largest <= 11 ? [10, "138px"] : largest <= 32 ? [8, "290px"] : [6, "340px"];
  const sorted = clusters.toSorted((a, b) => byName(a.customer, b.customer) || byName(a.id, b.id));
  return (
    <ul className="maps" style={{ "--tile": tile } as CSSProperties}>
      {sorted.map(({ id, customer, state }) => {
        const own = byCluster.get(id);
        return (
          <li key={id}>
            <div>
              <div className="row">
                <h3>
                  <Link to={links.cluster(id)}>{id}</Link>
                </h3>
                {state !== "live" && <Badge>{words(state)}</Badge>}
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
