import type { Alert } from "../../api/alerting";
import { path } from "../../api/client";
import type { IncidentDetail } from "../../api/incidents";
import { LIVE_MS, useGet } from "../../api/load";
import { Link } from "../../shell/router";
import { Badge } from "../../ui/Badge";

/** Shown while a silence or a maintenance window holds back the incident's pages. Only staff are told. */
export function Silenced({ incident: { alert, state } }: { incident: IncidentDetail }) {
  const route = alert && state !== "resolved" ? path`/api/alerts/${alert}` : null;
  const reason = useGet<Alert>(route, {}, LIVE_MS).data?.muted_by;
  if (!reason || !/^(silence|maintenance window) /.test(reason)) return null;
  return (
    <Link to="/alerts/silences">
      <Badge tone="info">Muted by {reason}</Badge>
    </Link>
  );
}
