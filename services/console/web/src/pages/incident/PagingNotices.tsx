import { hasStatus } from "../../api/errors";
import { POLL_MS, useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { IncidentDetail } from "../../api/types";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { Notice } from "../../ui/Badge";
import { ErrorMessage } from "../../ui/status";
import { MuteCause } from "../alerts/MuteCause";
import { FailureCauses, NotDelivered } from "../alerts/NotDelivered";

function useAlert(id: string | undefined, enabled: boolean) {
  const options = { enabled: enabled && id !== undefined, pollMs: POLL_MS };
  const { data, error } = useGet("/api/alerts/{id}", { path: { id: id ?? "" } }, options);
  // An incident that has never paged by itself has no alert.
  const isAbsent = hasStatus(error, 404);
  return isAbsent ? {} : { alert: data, error };
}

/** Why the incident's pages do not arrive, or are not sent. Only staff are told. */
export function PagingNotices({ incident }: { incident: IncidentDetail }) {
  const enabled = useHasAccess("staff") && incident.state !== "resolved";
  const parentId = incident.parent;
  const parent = useGet(
    "/api/incidents/{id}",
    { path: { id: parentId ?? "" } },
    { enabled: enabled && parentId != null },
  );
  const [own, parents] = [useAlert(incident.alert, enabled), useAlert(parent.data?.alert, enabled)];
  const error = own.error ?? parent.error ?? parents.error;
  const [failures, parentsFailures] = [own.alert?.undelivered ?? [], parents.alert?.undelivered ?? []];
  const paging = [own.alert, parents.alert].find((alert) => alert && alert.state !== "resolved");
  const parentLink = parentId != null && <Link to={links.incident(parentId)}>incident #{parentId}</Link>;
  return (
    <>
      {error && <ErrorMessage error={new Error(`Its pages cannot be checked: ${error.message}`)} />}
      {failures.length + parentsFailures.length > 0 && (
        <NotDelivered>
          {failures.length > 0 && <strong>Not delivered: a page for this incident has not arrived.</strong>}
          <FailureCauses failures={failures} />
          {parentsFailures.length > 0 && (
            <strong>Not delivered: it is part of {parentLink}, whose page has not arrived.</strong>
          )}
          <FailureCauses failures={parentsFailures} />
        </NotDelivered>
      )}
      {paging?.muted_by && (
        <Notice tone="info">
          It pages nobody just now{paging !== own.alert && <>, as part of {parentLink}</>}.{" "}
          <MuteCause reason={paging.muted_by} />
        </Notice>
      )}
    </>
  );
}
