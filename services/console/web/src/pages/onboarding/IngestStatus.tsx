import { SIGNALS } from "../../api/clusters";
import { useHasAccess } from "../../api/session";
import type { Cluster, ClusterStatus, Refusal, Signal } from "../../api/types";
import { duration, humanize, plural, toMs } from "../../format";
import { Badge } from "../../ui/Badge";
import { Card, Stat } from "../../ui/Card";
import { ActionButton } from "../../ui/Form";
import { Time } from "../../ui/Time";
import { allowAddress, allows } from "./allowlist";
import { isUnlisted, RefusalTable } from "./RefusalTable";
import { Sources } from "./Sources";

const QUIET_MS = 5 * 60_000;
const BEHIND_MS = 2 * 60_000;

export function IngestStatus({ cluster, status }: { cluster: Cluster; status: ClusterStatus }) {
  const isAdmin = useHasAccess("admin");
  const action = (refusal: Refusal) => {
    const { address } = refusal;
    if (!address || !isUnlisted(refusal, cluster.id)) return null;
    if (allows(cluster, address)) return <Badge tone="good">Allowed now</Badge>;
    return (
      isAdmin && (
        <ActionButton aria-label={`Allow ${address}`} action={() => allowAddress(cluster.id, address)}>
          Allow
        </ActionButton>
      )
    );
  };
  const warning = isAdmin &&
    status.refusals.some(
      (refusal) => isUnlisted(refusal, cluster.id) && refusal.address && !allows(cluster, refusal.address),
    ) && (
      <span className="muted">
        Anybody can claim a cluster's name. Allow only the customer's own addresses.
      </span>
    );
  return (
    <Card title="3. Confirm arrival" actions={warning} flush>
      <div className="stats card-body">
        {SIGNALS.map((signal) => (
          <SignalStatus key={signal} signal={signal} last={status.accepted[signal]} />
        ))}
      </div>
      <Sources status={status} />
      {status.refusals.length > 0 ? (
        <RefusalTable refusals={status.refusals} empty="" action={action} />
      ) : (
        <p className="card-body muted">Nothing has been refused.</p>
      )}
    </Card>
  );
}

function SignalStatus({ signal, last }: { signal: Signal; last?: ClusterStatus["accepted"][Signal] }) {
  if (!last) {
    return (
      <Stat
        title={humanize(signal)}
        note={signal === "traces" ? "They are optional" : "Nothing has arrived yet"}
      >
        <Badge tone="unknown">Waiting</Badge>
      </Stat>
    );
  }
  const lag = toMs(last.last_at) - toMs(last.newest_record_at);
  const note = (
    <>
      <Time at={last.last_at} /> from {last.address}
      <br />
      {plural(last.records, "record")}
      {lag > BEHIND_MS && `, ${duration(lag)} behind`}
    </>
  );
  // Only metrics come all the time. The others may have nothing to say.
  const quiet = (
    <Badge tone={signal === "metrics" ? "critical" : "info"}>
      {signal === "metrics" ? "Stopped" : "Quiet"}
    </Badge>
  );
  return (
    <Stat title={humanize(signal)} note={note}>
      {Date.now() - toMs(last.last_at) > QUIET_MS ? quiet : <Badge tone="good">Arriving</Badge>}
    </Stat>
  );
}
