import { headline } from "../../api/incidents";
import { useStalledJobs } from "../../api/jobs";
import { POLL_MS, useGet } from "../../api/query";
import { shownName, useHasAccess } from "../../api/session";
import type { Incident, IncidentDetail } from "../../api/types";
import { PanelGrid } from "../../dashboard/Dashboard";
import { SeverityBadge, StateBadge } from "../../fleet/badges";
import { GpuHistoryCard } from "../../fleet/GpuHistoryCard";
import { HolderLinks } from "../../fleet/HolderLinks";
import { IncidentTable } from "../../fleet/IncidentTable";
import { JobTable } from "../../fleet/JobTable";
import { humanize, number, plural, toMs } from "../../format";
import { gpuCharts } from "../../panels/dashboards/node";
import { onNodes } from "../../panels/selectors";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import type { PageProps } from "../../router/Routes";
import { type TimeRange, useTimeRange } from "../../router/timeRange";
import { Badge } from "../../ui/Badge";
import { Card, DescriptionList } from "../../ui/Card";
import { labelChips } from "../../ui/KeyValueList";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { Time } from "../../ui/Time";
import { Episodes } from "./Episodes";
import { IncidentActions } from "./IncidentActions";
import { PagingNotices } from "./PagingNotices";
import { Timeline, useTimeline } from "./Timeline";

const MARGIN_MS = 30 * 60_000;
const CHARTS = gpuCharts(onNodes)
  .filter(({ title }) => title !== "Memory Copy Utilization")
  .map((panel) => ({ ...panel, width: 6 }));

export default function IncidentPage({ params: { id } }: PageProps<"id">) {
  const incident = useGet("/api/incidents/{id}", { path: { id } }, { pollMs: POLL_MS });
  if (incident.data) return <IncidentView incident={incident.data} error={incident.error} />;
  return (
    <Page title={`Incident #${id}`}>
      <QueryBoundary query={incident}>{() => null}</QueryBoundary>
    </Page>
  );
}

function IncidentView({ incident, error }: { incident: IncidentDetail; error?: Error }) {
  const { id, cluster, node, gpu, severity, resolved_at } = incident;
  const until = resolved_at && toMs(resolved_at) + MARGIN_MS;
  const range = useTimeRange(
    String(toMs(incident.first_seen_at) - MARGIN_MS),
    until && until < Date.now() ? String(until) : "now",
  );
  const { entries, error: unread } = useTimeline(incident, range);
  const annotations = entries.flatMap(({ time, tone }) => (tone ? [{ time, tone }] : []));
  const badges = (
    <>
      <SeverityBadge severity={severity} />
      <StateBadge incident={incident} />
      {incident.test && <Badge>Test</Badge>}
      {incident.correction && <Badge>Corrected</Badge>}
    </>
  );
  return (
    <Page
      title={headline(incident)}
      crumbs={[["Incidents", "/incidents"]]}
      badges={badges}
      actions={<IncidentActions incident={incident} />}
      range={range}
    >
      <PagingNotices incident={incident} />
      <QueryBoundary query={{ data: incident, error, loading: false }}>
        {() => (
          <div className="split">
            <div className="stack">
              <Verdict incident={incident} />
              <Episodes incident={incident} />
              {!node && <ChildIncidents parent={id} />}
              <Timeline incident={incident} entries={entries} error={unread} span={range} />
            </div>
            <div className="stack aside">
              <IncidentDetails incident={incident} />
              {cluster && <AffectedJobs id={id} cluster={cluster} range={range} />}
              {gpu && <GpuHistoryCard uuid={gpu} except={id} />}
            </div>
            {cluster && node && (
              <PanelGrid
                panels={CHARTS}
                view={{
                  scope: { cluster, nodes: [node], gpu: incident.hardware?.index ?? undefined },
                  span: range,
                  annotations,
                }}
              />
            )}
          </div>
        )}
      </QueryBoundary>
    </Page>
  );
}

/** Whether on-call may be about to cordon the node. A health check's own next step already warns of that. */
const mayCordon = ({ node, kind, state, repair, action, rule }: Incident): boolean =>
  node != null &&
  kind !== "repair" &&
  state !== "resolved" &&
  (repair == null || repair.state === "restored") &&
  ["inspect", "reset_gpu", "reboot_node", "rma"].includes(action) &&
  rule !== "condition.may_cordon";

function Verdict({ incident }: { incident: IncidentDetail }) {
  const { action, blame, next_step, explanation, reasons, rule, resolution, suspended } = incident;
  const { cluster, kind, timeline, correction } = incident;
  const hasRepair = kind === "repair" || timeline.some(({ event }) => event === "repair");
  const isStaff = useHasAccess("staff");
  const resolved = suspended ? "unknown" : "good";
  return (
    <section
      className="card verdict"
      aria-label="Verdict"
      data-tone={incident.state === "resolved" ? resolved : incident.severity}
    >
      <div className="row">
        <h2>{action === "none" ? "No action needed" : humanize(action)}</h2>
        <Badge>Cause: {correction?.blame ? `${correction.blame}, corrected from ${blame}` : blame}</Badge>
      </div>
      {suspended ? (
        <p>
          Closed because its cluster was retired. It was not repaired, and reopens if the cluster is used
          again.
        </p>
      ) : (
        resolution && <p>Resolved: {resolution}</p>
      )}
      <p>{explanation}</p>
      <p>
        <strong>{next_step}</strong>
      </p>
      {isStaff && cluster && incident.state !== "resolved" && hasRepair && (
        <p>
          <Link to={links.repairs(cluster)}>Repairs in {cluster}</Link>
        </p>
      )}
      {mayCordon(incident) && (
        <p>
          If a controller manages this cluster's nodes, it may undo a cordon that you set by hand. Check that
          yours holds.
        </p>
      )}
      {reasons.length > 0 && (
        <ul>
          {reasons.map((reason) => (
            <li key={reason}>{reason}</li>
          ))}
        </ul>
      )}
      <small>
        Decided by the rule <code>{rule}</code>
      </small>
    </section>
  );
}

function IncidentDetails({ incident }: { incident: Incident }) {
  const { cluster, node, hardware, blocks, repair, trend, parent, parts } = incident;
  const index = hardware?.index;
  return (
    <Card title={`Incident #${incident.id}`}>
      <DescriptionList
        items={[
          ["Customer", incident.customer],
          ["Cluster", cluster && <Link to={links.cluster(cluster)}>{cluster}</Link>],
          ["Node", cluster && node && <Link to={links.node(cluster, node)}>{node}</Link>],
          [
            "GPU",
            cluster && node && index != null && <Link to={links.gpu(cluster, node, index)}>GPU {index}</Link>,
          ],
          [parts.length > 1 ? "Parts" : "Part", parts.join(", ") || incident.part],
          ["Labels", labelChips(incident.labels)],
          ["Blocks", `${plural(blocks.gpus, "GPU")}${blocks.whole_node ? ", the whole node" : ""}`],
          [
            "Held by",
            cluster && blocks.pods.length > 0 && <HolderLinks cluster={cluster} holders={blocks.pods} />,
          ],
          ["First seen", <Time at={incident.first_seen_at} />],
          ["Last seen", <Time at={incident.last_seen_at} />],
          [
            "Acknowledged by",
            incident.state !== "open" && incident.acknowledged_by && shownName(incident.acknowledged_by),
          ],
          ["Assignee", incident.assignee],
          ["Repair", repair && `${humanize(repair.state)}${repair.overdue ? ", overdue" : ""}`],
          ["Reopened", incident.reopened > 0 && plural(incident.reopened, "time")],
          ["Part of", parent != null && <Link to={links.incident(parent)}>Incident #{parent}</Link>],
          ["Errors", trend && `${number(trend.day)} in a day, ${number(trend.week)} in a week`],
          ["Model", hardware?.model],
          ["Driver", hardware?.driver],
          ["Serial", hardware?.serial],
          ["PCI", incident.pci && <code>{incident.pci}</code>],
          ["UUID", incident.gpu && <code>{incident.gpu}</code>],
        ]}
      />
    </Card>
  );
}

function AffectedJobs({ id, cluster, range }: { id: number; cluster: string; range: TimeRange }) {
  const jobs = useGet("/api/incidents/{id}/jobs", { path: { id } }, { pollMs: 5 * POLL_MS });
  const stalled = useStalledJobs(cluster, range);
  return (
    <Card title="Affected jobs" flush>
      <QueryBoundary query={jobs}>
        {({ items }) => (
          <JobTable label="Affected jobs" jobs={items} stalled={stalled} empty="No job ran there." brief />
        )}
      </QueryBoundary>
    </Card>
  );
}

function ChildIncidents({ parent }: { parent: number }) {
  const incidents = useGet("/api/incidents", { query: { parent, limit: 1000 } }, { pollMs: 5 * POLL_MS }).data
    ?.items;
  if (!incidents?.length) return null;
  return (
    <Card title="Grouped incidents" flush>
      <IncidentTable label="Grouped incidents" incidents={incidents} limit={10} empty="" brief />
    </Card>
  );
}
