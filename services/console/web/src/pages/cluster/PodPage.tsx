import { Dashboard } from "../../dashboard/Dashboard";
import { pod as dashboard } from "../../panels/dashboards/node";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import type { PageProps } from "../../router/Routes";
import { useTimeRange } from "../../router/timeRange";
import { Page } from "../../ui/Page";

export default function PodPage({ params }: PageProps<"cluster" | "namespace" | "pod">) {
  const { cluster, namespace, pod } = params;
  const range = useTimeRange();
  const logs = (
    <Link className="button" to={links.logs(params)}>
      Logs
    </Link>
  );
  return (
    <Page
      title={pod}
      crumbs={[
        ["Clusters", "/clusters"],
        [cluster, links.cluster(cluster)],
      ]}
      about={`Pod in ${namespace}`}
      actions={logs}
      range={range}
    >
      <Dashboard
        sections={dashboard.sections}
        view={{ scope: { cluster, namespace, pods: [pod] }, span: range }}
      />
    </Page>
  );
}
