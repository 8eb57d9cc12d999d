import { POLL_MS, useGet } from "../../api/query";
import type { IncidentDetail } from "../../api/types";
import { Link } from "../../router/Link";
import { Badge } from "../../ui/Badge";

/** Shown while a silence or a maintenance window holds back the incident's pages. Only staff are told. */
export function MutedBadge({ incident: { alert, state } }: { incident: IncidentDetail }) {
  const enabled = state !== "resolved";
  const reason = useGet("/api/alerts/{id}", { path: { id: alert } }, { enabled, pollMs: POLL_MS }).data
    ?.muted_by;
  if (!reason || !/^(silence|maintenance window) /.test(reason)) return null;
  return (
    <Link to="/alerts/silences">
      <Badge tone="info">Muted by {reason}</Badge>
    </Link>
  );
}
