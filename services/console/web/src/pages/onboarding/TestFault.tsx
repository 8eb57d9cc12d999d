import { useState } from "react";

import { client, dataOf, ifMatch } from "../../api/client";
import { readCluster } from "../../api/clusters";
import { POLL_MS, useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { Cluster } from "../../api/types";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { useSearchParam } from "../../router/searchParams";
import { Notice } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { ActionButton, Checkbox } from "../../ui/Form";
import { DeliveryBadge, outcome } from "../alerts/DeliveryTable";

export function TestFault({ cluster: { id, state } }: { cluster: Cluster }) {
  const [isStaff, isOperator, isAdmin] = [
    useHasAccess("staff"),
    useHasAccess("operator"),
    useHasAccess("admin"),
  ];
  const [incident, setIncident] = useSearchParam("test");
  const [throughAgent, setThroughAgent] = useState(false);
  const params = { path: { id } };
  const deliveries = useGet(
    "/api/deliveries",
    { query: { incident } },
    { enabled: Boolean(incident) && isStaff, pollMs: POLL_MS },
  );
  const pages = deliveries.data?.items.filter(({ reason }) => reason === "firing") ?? [];
  const test = async () => {
    setIncident("");
    const body = { through_agent: throughAgent };
    setIncident(String((await dataOf(client.POST("/api/clusters/{id}/test-fault", { params, body }))).id));
  };
  const goLive = async () => {
    const { value: cluster, etag } = await readCluster(id);
    if (cluster.state !== "observing")
      throw new Error(`somebody else has made it ${cluster.state ?? "live"}`);
    await client.PATCH("/api/clusters/{id}", { params, headers: ifMatch(etag), body: { state: "live" } });
  };
  return (
    <Card title="6. Test paging">
      <div className="stack">
        <p className="muted">
          A test fault is an Xid 79 with the label <code>test="true"</code>. It pages like a real one, and
          resolves after five minutes.
        </p>
        {state === "observing" && (
          <Notice tone="info">While it is observing, this cluster pages nobody, not even for a test.</Notice>
        )}
        {isOperator && (
          <div className="stack tight">
            <Checkbox
              label="Through a node's agent"
              checked={throughAgent}
              onChange={(event) => setThroughAgent(event.target.checked)}
            />
            <small>This also tests the agent, the gateway and triage, and takes up to a minute.</small>
          </div>
        )}
        <div className="row">
          {isOperator && <ActionButton action={test}>Send test fault</ActionButton>}
          {isAdmin && state === "observing" && <ActionButton action={goLive}>Go live</ActionButton>}
          {incident && <Link to={links.incident(incident)}>Incident #{incident}</Link>}
        </div>
        <div className="stack tight" role="status">
          {pages.map((page) => (
            <p key={page.id}>
              <DeliveryBadge state={page.state} /> to {page.receiver}: {outcome(page)}
            </p>
          ))}
          {deliveries.data && pages.length === 0 && (
            <p>
              No page has gone out yet. If none does, check the <Link to="/alerts/receivers">receivers</Link>{" "}
              and <Link to="/alerts/silences">silences</Link>.
            </p>
          )}
        </div>
      </div>
    </Card>
  );
}
