import { client } from "../../api/client";
import { SIGNALS, useCustomerIds } from "../../api/clusters";
import { POLL_MS, useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { Cluster, Refusal } from "../../api/types";
import { ClusterBadges } from "../../fleet/badges";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { navigate } from "../../router/navigation";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { DialogButton } from "../../ui/Dialog";
import { CUSTOMER_READS, Field, Options, text } from "../../ui/Form";
import { Chips } from "../../ui/KeyValueList";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { type Column, Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { allowAddress, allows } from "./allowlist";
import { isUnlisted, RefusalTable } from "./RefusalTable";
import { readSettings, SettingsFields } from "./SettingsFields";

const COLUMNS: Column<Cluster>[] = [
  {
    title: "Cluster",
    wrap: true,
    value: ({ id }) => id,
    cell: (cluster) => (
      <span className="row">
        <Link to={links.onboarding(cluster.id)}>{cluster.id}</Link>
        <ClusterBadges cluster={cluster} />
      </span>
    ),
  },
  { title: "Customer", minor: true, value: ({ customer }) => customer },
  {
    title: "Allowed from",
    minor: true,
    wrap: true,
    cell: ({ allow = [] }) => <Chips items={allow} none="Nowhere yet" />,
  },
  { title: "Last data", cell: ({ id }) => <LastData cluster={id} /> },
];

export default function OnboardingPage() {
  const [isStaff, isAdmin] = [useHasAccess("staff"), useHasAccess("admin")];
  const clusters = useGet("/api/clusters");
  const unknownSenders = useGet("/api/refusals", {}, { enabled: isStaff, pollMs: POLL_MS });
  const ids = clusters.data?.items.map(({ id }) => id) ?? [];
  const allowButton = (refusal: Refusal) => {
    const { address } = refusal;
    if (!address || !isUnlisted(refusal)) return null;
    const owner = clusters.data?.items.find((cluster) => allows(cluster, address));
    if (owner) return <Badge tone="good">Allowed now, for {owner.id}</Badge>;
    if (!isAdmin || ids.length === 0) return null;
    const submit = async (form: FormData) => {
      await allowAddress(text(form, "cluster"), address);
      navigate(links.onboarding(text(form, "cluster")));
    };
    return (
      <DialogButton label="Allow for…" title={`Allow ${address}`} submit="Allow" onSubmit={submit}>
        <Field
          label="Cluster"
          hint="Ask the customer whether the address is theirs: it can then send as this cluster."
        >
          <select name="cluster" required>
            <Options of={[["", "Choose one"], ...ids]} />
          </select>
        </Field>
      </DialogButton>
    );
  };
  return (
    <Page
      title="Onboarding"
      about="What each cluster sends, and what it takes to see its faults."
      actions={isAdmin && <AddCluster />}
    >
      <Card title="Clusters" flush>
        <QueryBoundary query={clusters}>
          {({ items }) => (
            <Table
              label="Clusters"
              rows={items}
              columns={COLUMNS}
              rowKey={({ id }) => id}
              empty="No cluster is registered yet."
            />
          )}
        </QueryBoundary>
      </Card>
      {isStaff && (
        <Card title="Senders that name no registered cluster" flush>
          <QueryBoundary query={unknownSenders}>
            {({ items }) => (
              <RefusalTable refusals={items} empty="None has been refused." action={allowButton} />
            )}
          </QueryBoundary>
        </Card>
      )}
    </Page>
  );
}

function LastData({ cluster }: { cluster: string }) {
  const { data, error } = useGet(
    "/api/clusters/{id}/status",
    { path: { id: cluster } },
    { pollMs: 20 * POLL_MS },
  );
  if (!data) return <span className="muted">{error ? "Cannot be read" : "…"}</span>;
  const times = SIGNALS.flatMap((signal) => data.accepted[signal]?.last_at ?? []).map(Date.parse);
  if (times.length) return <Time at={Math.max(...times)} />;
  return data.refusals.length ? (
    <Badge tone="critical">Refused</Badge>
  ) : (
    <Badge tone="unknown">None yet</Badge>
  );
}

function AddCluster() {
  const customers = useCustomerIds();
  const add = async (form: FormData) => {
    const id = text(form, "id").toLowerCase();
    const customer = text(form, "customer").toLowerCase() || id;
    await client.POST("/api/clusters", { body: { id, customer, ...readSettings(form) } });
    navigate(links.onboarding(id));
  };
  return (
    <DialogButton
      label="Add cluster"
      className="primary"
      title="Add a cluster"
      submit="Add cluster"
      readers={CUSTOMER_READS}
      onSubmit={add}
    >
      <Field
        label="Identifier"
        hint="Lower-case letters, digits and dashes. Its shippers send it, and it never changes."
      >
        <input name="id" required placeholder="acme-1" />
      </Field>
      <Field label="Customer" hint="A new name adds that customer. Left empty, it is the identifier.">
        <input name="customer" list="customers" placeholder="acme" />
      </Field>
      <datalist id="customers">
        <Options of={customers} />
      </datalist>
      <SettingsFields />
    </DialogButton>
  );
}
