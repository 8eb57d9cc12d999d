import { POLL_MS, useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import { plural } from "../../format";
import { Link } from "../../router/Link";
import { ErrorMessage } from "../../ui/status";
import { FailureCauses, NotDelivered } from "../alerts/NotDelivered";

const LIMIT = 100;

/** Of the whole fleet, whichever customer is shown, since one receiver serves many. Only staff are told. */
export function usePagingFailures() {
  const options = { enabled: useHasAccess("staff"), pollMs: POLL_MS };
  const alerts = useGet("/api/alerts", { query: { undelivered: true, limit: LIMIT } }, options);
  const receivers = useGet("/api/receivers", {}, options);
  const all = [
    ...(alerts.data?.items.flatMap(({ undelivered }) => undelivered) ?? []),
    ...(receivers.data?.items.flatMap(({ failure }) => failure ?? []) ?? []),
  ];
  return {
    /** One for each receiver. */
    failures: [...new Map(all.map((failure) => [failure.receiver ?? null, failure])).values()],
    alerts: alerts.data?.items.length ?? 0,
    hasMore: Boolean(alerts.data?.next),
    error: alerts.error ?? receivers.error,
  };
}

export function PagingFailures({ failures, alerts, hasMore, error }: ReturnType<typeof usePagingFailures>) {
  return (
    <>
      {error && <ErrorMessage error={new Error(`Pages cannot be checked: ${error.message}`)} />}
      {failures.length > 0 && (
        <NotDelivered>
          <strong>
            Not delivered:{" "}
            {alerts > 0 ? (
              <Link to="/alerts?undelivered=true">
                pages for {hasMore && "more than "}
                {plural(alerts, "alert")} have not arrived
              </Link>
            ) : (
              <Link to="/alerts/receivers">a receiver is failing</Link>
            )}
          </strong>
          <FailureCauses failures={failures} />
        </NotDelivered>
      )}
    </>
  );
}
