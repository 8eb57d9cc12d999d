import { client } from "../../api/client";
import { useClusterIds } from "../../api/clusters";
import { POLL_MS, useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { Maintenance } from "../../api/types";
import { Link } from "../../router/Link";
import { Card } from "../../ui/Card";
import { DialogButton } from "../../ui/Dialog";
import { CUSTOMER_READS, Field, instant, Options, text, words } from "../../ui/Form";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { MaintenanceTable } from "./MaintenanceTable";
import { ReportsLayout } from "./ReportsLayout";

export default function MaintenancePage() {
  const isOperator = useHasAccess("operator");
  const announced = useGet("/api/maintenance", {}, { pollMs: 5 * POLL_MS });
  return (
    <ReportsLayout
      title="Announced maintenance"
      about="GPU time that it takes counts as neither available nor lost. Reports list what has ended."
    >
      <Card title="Under way and to come" actions={isOperator && <AnnounceButton />} flush>
        <QueryBoundary query={announced}>
          {({ items }) => (
            <MaintenanceTable
              rows={items}
              empty="No maintenance is announced."
              action={isOperator ? (maintenance) => <CancelButton maintenance={maintenance} /> : undefined}
            />
          )}
        </QueryBoundary>
      </Card>
      {isOperator && (
        <p className="muted">
          An announcement mutes no page. For that, add a <Link to="/alerts/silences">silence</Link>.
        </p>
      )}
    </ReportsLayout>
  );
}

const announce = (form: FormData) =>
  client.POST("/api/maintenance", {
    body: {
      cluster: text(form, "cluster"),
      nodes: words(form, "nodes"),
      starts_at: instant(form, "start"),
      ends_at: instant(form, "end") ?? "",
      reason: text(form, "reason"),
    },
  });

function AnnounceButton() {
  const clusters = useClusterIds();
  return (
    <DialogButton
      label="Announce"
      title="Announce maintenance"
      submit="Announce"
      readers={CUSTOMER_READS}
      onSubmit={announce}
    >
      <Field label="Cluster">
        <select name="cluster" required>
          <Options of={[["", "Choose one"], ...clusters]} />
        </select>
      </Field>
      <Field label="Nodes" hint="One to a line. Left empty, the whole cluster.">
        <textarea name="nodes" rows={2} />
      </Field>
      <Field label="Start" hint="In your time zone, and not in the past. Left empty, now.">
        <input name="start" type="datetime-local" />
      </Field>
      <Field label="End" hint="Faults still page in the meantime.">
        <input name="end" type="datetime-local" required />
      </Field>
      <Field label="Reason">
        <textarea name="reason" rows={2} required />
      </Field>
    </DialogButton>
  );
}

function CancelButton({ maintenance: { id, cluster } }: { maintenance: Maintenance }) {
  return (
    <DialogButton
      label="Cancel"
      title={`Cancel the maintenance of ${cluster}`}
      submit="Cancel maintenance"
      danger
      onSubmit={() => client.DELETE("/api/maintenance/{id}", { params: { path: { id } } })}
    >
      <p>It ends now. What has passed of it stays in the reports.</p>
    </DialogButton>
  );
}
