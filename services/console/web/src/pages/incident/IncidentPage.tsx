import { type Paged, path } from "../../api/client";
import { headline, type Incident, type IncidentDetail } from "../../api/incidents";
import type { Job } from "../../api/jobs";
import { LIVE_MS, useGet } from "../../api/load";
import { Panels } from "../../dashboard/Dashboard";
import { SeverityBadge, StateBadge } from "../../fleet/badges";
import { GpuPast } from "../../fleet/GpuPast";
import { IncidentTable } from "../../fleet/IncidentTable";
import { JobTable } from "../../fleet/JobTable";
import { useStalled } from "../../fleet/stalls";
import { number, plural, toMs, words } from "../../format";
import { cardCharts } from "../../panels/dashboards/node";
import { onNodes } from "../../panels/series";
import { links } from "../../shell/links";
import { Page } from "../../shell/Page";
import { useRange } from "../../shell/range";
import { Link } from "../../shell/router";
import type { PageProps } from "../../shell/routes";
import { Badge } from "../../ui/Badge";
import { Card, Facts } from "../../ui/Card";
import { Load } from "../../ui/State";
import { Time } from "../../ui/Time";
import { Actions } from "./Actions";
import { Silenced } from "./Silenced";
import { Timeline, useEntries } from "./Timeline";

const MARGIN_MS = 30 * 60_000;
const CHARTS = cardCharts(onNodes)
  .filter(({ title }) => title !== "Memory Copy Utilization")
  .map((panel) => ({ ...panel, width: 6 }));

export default function IncidentPage({ params: { id } }: PageProps<"id">) {
  const incident = useGet<IncidentDetail>(path`/api/incidents/${id}`, {}, LIVE_MS);
  if (incident.data) return <Found incident={incident.data} error={incident.error} />;
  return (
    <Page title={`Incident #${id}`}>
      <Load from={incident}>{() => null}</Load>
    </Page>
  );
}

function Found({ incident, error }: { incident: IncidentDetail; error?: Error }) {
  const { id, cluster, node, gpu, severity, state, resolved_at } = incident;
  const until = resolved_at && toMs(resolved_at) + MARGIN_MS;
  const range = useRange(
    String(toMs(incident.first_seen_at) - MARGIN_MS),
    until && until < Date.now() ? String(until) : "now",
  );
  const { entries, error: unread } = useEntries(incident, range);
  const marks = entries.flatMap(({ time, tone }) => (tone ? [{ time, tone }] : []));
  const badges = (
    <>
      <SeverityBadge severity={severity} />
      <StateBadge state={state} />
      <Silenced incident={incident} />
      {incident.test && <Badge>Test</Badge>}
    </>
  );
  return (
    <Page
      title={headline(incident)}
      crumbs={[["Incidents", "/incidents"]]}
      badges={badges}
      actions={<Actions incident={incident} />}
      range={range}
    >
      <Load from={{ data: incident, error, loading: false }}>
        {() => (
          <div className="split">
            <div className="stack">
              <Verdict incident={incident} />
              {!node && <Grouped parent={id} />}
              <Timeline incident={incident} entries={entries} error={unread} span={range} />
            </div>
            <div className="stack aside">
              <Where incident={incident} />
              {cluster && <AffectedJobs id={id} cluster={cluster} />}
              {gpu && <GpuPast uuid={gpu} except={id} />}
            </div>
            {cluster && node && (
              <Panels
                panels={CHARTS}
                view={{
                  scope: { cluster, nodes: [node], gpu: incident.hardware?.index ?? undefined },
                  span: range,
                  marks,
                }}
              />
            )}
          </div>
        )}
      </Load>
    </Page>
  );
}

/** Whether on-call may be about to cordon the node. A health check's own next step already warns of that. */
const mayCordon = ({ node, state, repair, action, rule }: Incident): boolean =>
  node !== null &&
  state !== "resolved" &&
  (repair === null || repair.state === "restored") &&
  ["inspect", "reset_gpu", "reboot_node", "rma"].includes(action) &&
  rule !== "condition.may_cordon";

function Verdict({ incident }: { incident: Incident }) {
  const { action, blame, next_step, explanation, reasons, rule, resolution } = incident;
  return (
    <section
      className="card verdict"
      aria-label="Verdict"
      data-tone={incident.state === "resolved" ? "good" : incident.severity}
    >
      <div className="row">
        <h2>{action === "none" ? "No action needed" : words(action)}</h2>
        <Badge>Cause: {blame}</Badge>
      </div>
      {resolution && <p>Resolved: {resolution}</p>}
      <p>{explanation}</p>
      <p>
        <strong>{next_step}</strong>
      </p>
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

function Where({ incident }: { incident: Incident }) {
  const { cluster, node, hardware, blocks, repair, trend, parent } = incident;
  const index = hardware?.index;
  return (
    <Card title={`Incident #${incident.id}`}>
      <Facts
        facts={[
          ["Customer", incident.customer],
          ["Cluster", cluster && <Link to={links.cluster(cluster)}>{cluster}</Link>],
          ["Node", cluster && node && <Link to={links.node(cluster, node)}>{node}</Link>],
          [
            "GPU",
            cluster && node && index != null && <Link to={links.gpu(cluster, node, index)}>GPU {index}</Link>,
          ],
          ["Part", incident.part],
          ["Blocks", `${plural(blocks.gpus, "GPU")}${blocks.whole_node ? ", the whole node" : ""}`],
          ["First seen", <Time at={incident.first_seen_at} />],
          ["Last seen", <Time at={incident.last_seen_at} />],
          ["Acknowledged by", incident.acknowledged_by],
          ["Assignee", incident.assignee],
          ["Repair", repair && `${words(repair.state)}${repair.overdue ? ", overdue" : ""}`],
          ["Reopened", incident.reopened > 0 && plural(incident.reopened, "time")],
          ["Part of", parent !== null && <Link to={links.incident(parent)}>Incident #{parent}</Link>],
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

function AffectedJobs({ id, cluster }: { id: number; cluster: string }) {
  const jobs = useGet<Paged<Job>>(path`/api/incidents/${id}/jobs`, {}, 5 * LIVE_MS);
  const stalled = useStalled(cluster);
  return (
    <Card title="Affected jobs" flush>
      <Load from={jobs}>
        {({ items }) => (
          <JobTable label="Affected jobs" jobs={items} stalled={stalled} empty="No job ran there." brief />
        )}
      </Load>
    </Card>
  );
}

function Grouped({ parent }: { parent: number }) {
  const incidents = useGet<Paged<Incident>>("/api/incidents", { parent, limit: 1000 }, 5 * LIVE_MS).data
    ?.items;
  if (!incidents?.length) return null;
  return (
    <Card title="Grouped incidents" flush>
      <IncidentTable label="Grouped incidents" incidents={incidents} limit={10} empty="" brief />
    </Card>
  );
}
