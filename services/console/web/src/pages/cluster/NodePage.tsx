import { POLL_MS, useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { NodeDetail } from "../../api/types";
import { Dashboard } from "../../dashboard/Dashboard";
import { HealthBadge } from "../../fleet/badges";
import { HolderLinks } from "../../fleet/HolderLinks";
import { IncidentTable } from "../../fleet/IncidentTable";
import { ago, humanize, toMs } from "../../format";
import { node as dashboard } from "../../panels/dashboards/node";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import type { PageProps } from "../../router/Routes";
import { useTimeRange } from "../../router/timeRange";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { labelChips } from "../../ui/KeyValueList";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { type Column, Table } from "../../ui/Table";
import { NodeRepairs } from "../repairs/NodeRepairs";
import { NodeVersions } from "./NodeVersions";
import { OpenIncidentButton } from "./OpenIncidentButton";
import { RemoveButton } from "./RemoveButton";

export default function NodePage({ params: { cluster, node } }: PageProps<"cluster" | "node">) {
  const range = useTimeRange();
  const isPast = !range.live;
  const isStaff = useHasAccess("staff");
  const detail = useGet(
    "/api/clusters/{id}/nodes/{node}",
    { path: { id: cluster, node } },
    { pollMs: 2 * POLL_MS },
  );
  const incidents = useGet("/api/incidents", { query: { cluster, node } }, { pollMs: 2 * POLL_MS });
  const annotations = incidents.data?.items.map((each) => ({
    time: toMs(each.first_seen_at),
    tone: each.severity,
  }));
  const view = { scope: { cluster, nodes: [node] }, span: range, annotations };
  const actions = (
    <>
      <Link className="button" to={links.logs({ cluster, node })}>
        Logs
      </Link>
      {detail.data && <RemoveButton node={detail.data} />}
    </>
  );
  return (
    <Page
      title={node}
      crumbs={[
        ["Clusters", "/clusters"],
        [cluster, links.cluster(cluster)],
      ]}
      badges={detail.data && <Badges node={detail.data} isPast={isPast} />}
      about={
        detail.data && (
          <>
            {describe(detail.data)} {labelChips(detail.data.labels)}
          </>
        )
      }
      actions={actions}
      range={range}
    >
      <div className="columns even">
        <Card title={isPast ? "GPUs now" : "GPUs"} flush>
          <QueryBoundary query={detail}>{(found) => <Gpus node={found} isPast={isPast} />}</QueryBoundary>
        </Card>
        <Card title="Incidents" actions={detail.data && <OpenIncidentButton node={detail.data} />} flush>
          <QueryBoundary query={incidents}>
            {({ items }) => (
              <IncidentTable
                label="Incidents"
                incidents={items}
                empty="It has had no incident."
                limit={5}
                brief
              />
            )}
          </QueryBoundary>
        </Card>
      </div>
      {isStaff && detail.data && <NodeRepairs node={detail.data} />}
      {detail.data && <NodeVersions node={detail.data} />}
      <Dashboard sections={dashboard.sections} view={view} />
    </Page>
  );
}

const describe = ({ last_seen_at, booted_at }: NodeDetail) =>
  [last_seen_at && `Last heard ${ago(last_seen_at)}`, booted_at && `booted ${ago(booted_at)}`]
    .filter(Boolean)
    .join(", ");

interface NodeProps {
  /** As it is now, whatever the range. */
  node: NodeDetail;
  isPast: boolean;
}

function Badges({ node: { health, repair, conditions }, isPast }: NodeProps) {
  return (
    <>
      {isPast && <span className="muted">Now</span>}
      <HealthBadge health={health} />
      {repair && (
        <Badge tone={repair.overdue ? "warning" : undefined}>
          {humanize(repair.state)}
          {repair.overdue && ", overdue"}
        </Badge>
      )}
      {conditions.map((condition) => (
        <Badge key={condition} tone="warning">
          {condition}
        </Badge>
      ))}
    </>
  );
}

function Gpus({ node, isPast }: NodeProps) {
  const { cluster, name, gpus } = node;
  const holders: Column<NodeDetail["gpus"][number]> = {
    title: "Held by",
    wrap: true,
    cell: ({ pods }) => <HolderLinks cluster={cluster} holders={pods} />,
  };
  return (
    <Table
      label="GPUs"
      rows={gpus}
      rowKey={({ uuid }) => uuid}
      empty="No agent or GPU exporter reports a GPU on this node."
      columns={[
        {
          title: "GPU",
          // Without an index it has no page of its own to be removed from.
          cell: (gpu) =>
            gpu.index == null ? (
              <>
                {gpu.uuid} <RemoveButton node={node} gpu={gpu} />
              </>
            ) : (
              <Link to={links.gpu(cluster, name, gpu.index)}>GPU {gpu.index}</Link>
            ),
        },
        {
          title: "Health",
          value: ({ health }) => health,
          cell: ({ health }) => <HealthBadge health={health} />,
        },
        { title: "PCI", minor: true, value: ({ pci }) => pci },
        // The panels below have the pods of a past range.
        ...(isPast ? [] : [holders]),
      ]}
    />
  );
}
