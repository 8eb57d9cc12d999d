import { useClusterIds } from "../../api/clusters";
import { POLL_MS } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { Alert } from "../../api/types";
import { humanize } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { useSearchParam } from "../../router/searchParams";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Checkbox, Filter } from "../../ui/Form";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { type Column, Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { usePagedList } from "../../ui/usePagedList";
import { AlertingLayout } from "./AlertingLayout";
import { AlertSeverity, AlertState, StaffOnlyBadge, summaryOf } from "./badges";
import { MuteCause } from "./MuteCause";
import { FailureCauses } from "./NotDelivered";

const STATES = ["firing", "acknowledged", "resolved"].map((state) => [state, humanize(state)] as const);

const COLUMNS: Column<Alert>[] = [
  {
    title: "Severity",
    value: ({ labels }) => labels.severity,
    cell: (alert) => <AlertSeverity alert={alert} />,
  },
  {
    title: "Alert",
    wrap: true,
    value: summaryOf,
    cell: (alert) => (
      <>
        <Link to={links.alert(alert.id)}>{summaryOf(alert)}</Link> <StaffOnlyBadge alert={alert} />{" "}
        {alert.undelivered.length > 0 && <Badge tone="critical">Not delivered</Badge>}
        <FailureCauses failures={alert.undelivered} />
        {alert.muted_by && (
          <p>
            <MuteCause reason={alert.muted_by} />
          </p>
        )}
      </>
    ),
  },
  {
    title: "From",
    minor: true,
    value: ({ incident, labels }) => (incident ? `Incident #${incident}` : labels.alertname),
  },
  { title: "Cluster", minor: true, value: ({ labels }) => labels.cluster },
  { title: "State", minor: true, value: ({ state }) => state, cell: (alert) => <AlertState alert={alert} /> },
  {
    title: "Since",
    minor: true,
    value: ({ starts_at }) => starts_at,
    cell: ({ starts_at }) => <Time at={starts_at} />,
  },
];

export default function AlertsPage() {
  const clusters = useClusterIds();
  const [cluster, setCluster] = useSearchParam("cluster");
  const [state, setState] = useSearchParam("state");
  const [undelivered, setUndelivered] = useSearchParam("undelivered");
  const isStaff = useHasAccess("staff");
  const [alerts, more] = usePagedList("/api/alerts", { cluster, state, undelivered }, { pollMs: POLL_MS });
  const filters = (
    <>
      <Filter label="Cluster" all="All clusters" options={clusters} value={cluster} onChange={setCluster} />
      <Filter label="State" all="Unresolved" options={STATES} value={state} onChange={setState} />
      {isStaff && (
        <Checkbox
          label="Not delivered only"
          checked={undelivered === "true"}
          onChange={({ target }) => setUndelivered(target.checked ? "true" : "")}
        />
      )}
    </>
  );
  return (
    <AlertingLayout title="Alerts" actions={filters}>
      <Card title="From rules and incidents, newest first" flush>
        <QueryBoundary query={alerts}>
          {({ items }) => (
            <Table
              label="Alerts"
              rows={items}
              columns={COLUMNS}
              rowKey={({ id }) => id}
              csv="alerts"
              empty="No alert matches."
            />
          )}
        </QueryBoundary>
        {more}
      </Card>
    </AlertingLayout>
  );
}
