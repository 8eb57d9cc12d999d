import { client } from "../../api/client";
import { readCluster } from "../../api/clusters";
import { POLL_MS, useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import { ClusterBadges } from "../../fleet/badges";
import { humanize } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import type { PageProps } from "../../router/Routes";
import { Card, DescriptionList } from "../../ui/Card";
import { EditButton } from "../../ui/edit";
import { CUSTOMER_READS } from "../../ui/Form";
import { Chips, labelChips } from "../../ui/KeyValueList";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { Coverage } from "./Coverage";
import { HardwareSummary } from "./HardwareSummary";
import { IngestStatus } from "./IngestStatus";
import { Install } from "./Install";
import { readSettings, SettingsFields, settingsOf } from "./SettingsFields";
import { TestFault } from "./TestFault";

export default function ClusterSetupPage({ params: { cluster: id } }: PageProps<"cluster">) {
  const params = { path: { id } };
  const settings = useGet("/api/clusters/{id}", params, { pollMs: POLL_MS });
  const status = useGet("/api/clusters/{id}/status", params, { pollMs: POLL_MS });
  const isAdmin = useHasAccess("admin");
  const edit = (
    <EditButton
      label="Edit"
      title={`Settings of ${id}`}
      readers={CUSTOMER_READS}
      read={() => readCluster(id)}
      values={settingsOf}
      save={({ form, headers, patch }) =>
        client.PATCH("/api/clusters/{id}", { params, headers, body: patch(readSettings(form)) })
      }
      fields={(values, cluster) => <SettingsFields values={values} cluster={cluster} />}
    />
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
