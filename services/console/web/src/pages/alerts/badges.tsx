import type { Alert } from "../../api/types";
import { humanize } from "../../format";
import { Badge } from "../../ui/Badge";

export const summaryOf = ({ annotations, labels }: Pick<Alert, "annotations" | "labels">): string =>
  annotations.summary || (labels.alertname ?? "Alert");

/** A rule may give any severity, or none. */
export function AlertSeverity({ alert }: { alert: Alert }) {
  const { severity } = alert.labels;
  const tone = (["critical", "warning", "info"] as const).find((known) => known === severity);
  return severity ? <Badge tone={tone}>{humanize(severity)}</Badge> : null;
}

export function AlertState({ alert: { state, muted_by } }: { alert: Alert }) {
  const muted = muted_by && state !== "resolved";
  return (
    <Badge tone={state === "resolved" ? "good" : undefined}>
      {muted ? `${humanize(state)}, muted` : humanize(state)}
    </Badge>
  );
}

export function StaffOnlyBadge({ alert }: { alert: Alert }) {
  return alert.staff_only && <Badge>Staff only</Badge>;
}
