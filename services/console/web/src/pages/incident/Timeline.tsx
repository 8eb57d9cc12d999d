import { client } from "../../api/client";
import type { TimeSpan } from "../../api/prometheus";
import { POLL_MS, useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { AlertHistoryEntry, IncidentDetail } from "../../api/types";
import { type TimelineEntry, TimelineList } from "../../fleet/TimelineList";
import { byName, clock, humanize, toMs } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { rangeParams } from "../../router/timeRange";
import type { Tone } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Field, Form, STAFF_READ, text } from "../../ui/Form";
import { ErrorMessage } from "../../ui/status";
import { useDraft } from "../../ui/useDraft";
import { historyEntry } from "./historyEntry";
import { usePages } from "./usePages";

/** The incident's own history tells of the alert's other changes, and deliveries tell of its pages. */
const ALERT_EVENTS: Partial<Record<AlertHistoryEntry["event"], Tone>> = {
  not_delivered: "critical",
  muted: "info",
  unmuted: "info",
};

/** Evidence, the node's Kubernetes events, pages, a repair's steps and people's actions, oldest first. */
export function useTimeline(
  incident: IncidentDetail,
  span: TimeSpan,
): { entries: TimelineEntry[]; error?: Error } {
  const { alert, cluster, node } = incident;
  const paging = useGet("/api/alert-history", { query: { alert } }, { pollMs: POLL_MS });
  const pages = usePages(incident);
  const events = useGet(
    "/api/events",
    { query: { cluster, node, ...rangeParams(span), limit: 30 } },
    { enabled: Boolean(node) },
  );

  // Kernel lines of one millisecond keep their order through the uptime that they start with.
  const evidence = incident.evidence
    .toSorted((a, b) => byName(a.text, b.text))
    .map(({ at, last_at, source, text, count }) => ({
      time: toMs(at),
      source: humanize(source),
      tone: incident.severity,
      text: count > 1 ? `${text} (${count} times, until ${clock(last_at)})` : text,
      raw: true,
    }));
  const alertEvents = (paging.data?.items ?? []).flatMap(({ at, event, detail }) => {
    const tone = ALERT_EVENTS[event];
    return tone ? [{ time: toMs(at), source: humanize(event), tone, text: detail }] : [];
  });
  const nodeEvents = (events.data?.items ?? [])
    .filter(({ message }) => !evidence.some(({ text }) => text.includes(message)))
    .map(({ time, reason, message, object_name }) => ({
      time: toMs(time),
      source: "Event",
      text: `${reason} ${object_name}: ${message}`,
      raw: true,
    }));
  const history = incident.timeline.map(historyEntry);
  const entries = [...evidence, ...nodeEvents, ...history, ...pages.entries, ...alertEvents].sort(
    (a, b) => a.time - b.time,
  );
  return { entries, error: paging.error ?? pages.error ?? events.error };
}

interface Props extends ReturnType<typeof useTimeline> {
  incident: IncidentDetail;
  span: TimeSpan;
}

export function Timeline({ incident, entries, error, span }: Props) {
  const mayAct = useHasAccess("operator");
  const [draft = "", setDraft] = useDraft<string>(`note on incident ${incident.id}`);
  const addNote = async (form: FormData) => {
    await client.POST("/api/incidents/{id}/notes", {
      params: { path: { id: incident.id } },
      body: { text: text(form, "text") },
    });
    setDraft((latest) => (latest === draft ? undefined : latest));
  };
  return (
    <Card
      title="Timeline"
      actions={incident.node && <Link to={links.logs(incident, span)}>Logs of this node</Link>}
    >
      <div className="stack">
        {error && <ErrorMessage error={error} />}
        <TimelineList entries={entries} />
        {mayAct && (
          <Form submit="Add note" readers={STAFF_READ} onSubmit={addNote}>
            <Field label="Note">
              <textarea
                name="text"
                rows={2}
                required
                placeholder="For whoever takes over"
                value={draft}
                onChange={({ target }) => setDraft(target.value || undefined)}
              />
            </Field>
          </Form>
        )}
      </div>
    </Card>
  );
}
