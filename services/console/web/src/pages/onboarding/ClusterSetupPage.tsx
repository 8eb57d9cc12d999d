import { client, get } from "../../api/client";
import { POLL_MS, useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import { ClusterBadges } from "../../fleet/badges";
import { humanize } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import type { PageProps } from "../../router/Routes";
import { Card, DescriptionList } from "../../ui/Card";
import { EditButton } from "../../ui/EditButton";
import { Chips, labelChips } from "../../ui/KeyValueList";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { Coverage } from "./Coverage";
import { HardwareSummary } from "./HardwareSummary";
import { IngestStatus } from "./IngestStatus";
import { Install } from "./Install";
import { readChanges, SettingsFields } from "./SettingsFields";
import { TestFault } from "./TestFault";

export default function ClusterSetupPage({ params: { cluster: id } }: PageProps<"cluster">) {
  const params = { path: { id } };
  const settings = useGet("/api/clusters/{id}", params);
  const status = useGet("/api/clusters/{id}/status", params, { pollMs: POLL_MS });
  const isAdmin = useHasAccess("admin");
  const edit = (
    <EditButton
      label="Edit"
      title={`Settings of ${id}`}
      read={() => get("/api/clusters/{id}", params)}
      onSave={(form, opened, current) =>
        client.PATCH("/api/clusters/{id}", { params, body: readChanges(form, opened, current) })
      }
    >
      {(opened) => <SettingsFields cluster={opened} />}
    </EditButton>
  );
  return (
    <Page
      title={id}
      crumbs={[["Onboarding", "/onboarding"]]}
      badges={settings.data && <ClusterBadges cluster={settings.data} />}
      actions={
        <Link className="button" to={links.cluster(id)}>
          Open dashboard
        </Link>
      }
    >
      <QueryBoundary query={settings}>
        {(cluster) => (
          <>
            <Card title="1. Register" actions={isAdmin && edit}>
              <DescriptionList
                items={[
                  ["Customer", cluster.customer],
                  ["State", humanize(cluster.state ?? "live")],
                  [
                    "Allowed from",
                    <Chips items={cluster.allow ?? []} none="Nowhere yet, so all it sends is refused" />,
                  ],
                  ["Token", cluster.require_token ? "Required" : "Optional"],
                  ["Labels", labelChips(cluster.labels)],
                  ["Other names", cluster.accepted_claims?.join(", ")],
                ]}
              />
            </Card>
            <Install cluster={id} />
            <QueryBoundary query={status}>
              {(found) => (
                <>
                  <IngestStatus cluster={cluster} status={found} />
                  <Coverage coverage={found.coverage} />
                </>
              )}
            </QueryBoundary>
            <div className="columns even">
              <HardwareSummary cluster={id} />
              <TestFault cluster={cluster} />
            </div>
          </>
        )}
      </QueryBoundary>
    </Page>
  );
}
