import { path, send } from "../../api/client";
import { LIVE_MS, useGet } from "../../api/load";
import type { ClusterSettings, ClusterStatus } from "../../api/settings";
import { ClusterBadges } from "../../fleet/badges";
import { words } from "../../format";
import { links } from "../../shell/links";
import { Page } from "../../shell/Page";
import { Link } from "../../shell/router";
import type { PageProps } from "../../shell/routes";
import { useMay } from "../../shell/session";
import { Card, Facts } from "../../ui/Card";
import { EditButton } from "../../ui/EditButton";
import { Chips } from "../../ui/Pairs";
import { Load } from "../../ui/State";
import { Arrival } from "./Arrival";
import { Coverage } from "./Coverage";
import { Install } from "./Install";
import { Rehearsal } from "./Rehearsal";
import { readChanges, SettingsFields } from "./settings";
import { Shape } from "./Shape";

export default function SetupPage({ params: { cluster: id } }: PageProps<"cluster">) {
  const route = path`/api/clusters/${id}`;
  const settings = useGet<ClusterSettings>(route);
  const status = useGet<ClusterStatus>(`${route}/status`, {}, LIVE_MS);
  const isAdmin = useMay("admin");
  const edit = (
    <EditButton<ClusterSettings>
      label="Edit"
      title={`Settings of ${id}`}
      route={route}
      onSave={(form, opened, current) => send("PATCH", route, readChanges(form, opened, current))}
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
      <Load from={settings}>
        {(cluster) => (
          <>
            <Card title="1. Register" actions={isAdmin && edit}>
              <Facts
                facts={[
                  ["Customer", cluster.customer],
                  ["State", words(cluster.state)],
                  [
                    "Allowed from",
                    <Chips items={cluster.allow} none="Nowhere yet, so all it sends is refused" />,
                  ],
                  ["Token", cluster.require_token ? "Required" : "Optional"],
                  ["Other names", cluster.accepted_claims.join(", ")],
                ]}
              />
            </Card>
            <Install cluster={id} />
            <Load from={status}>
              {(found) => (
                <>
                  <Arrival cluster={cluster} status={found} />
                  <Coverage coverage={found.coverage} />
                </>
              )}
            </Load>
            <div className="columns even">
              <Shape cluster={id} />
              <Rehearsal cluster={cluster} />
            </div>
          </>
        )}
      </Load>
    </Page>
  );
}
