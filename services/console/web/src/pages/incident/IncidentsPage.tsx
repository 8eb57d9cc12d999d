import { useClusterIds } from "../../api/clusters";
import { useGet } from "../../api/query";
import { IncidentTable } from "../../fleet/IncidentTable";
import { humanize } from "../../format";
import { useSearchParam } from "../../router/searchParams";
import { rangeParams, useTimeRange } from "../../router/timeRange";
import { Notice } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Filter } from "../../ui/Form";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";

const LIMIT = 1000;
const titled = (...values: string[]) => values.map((value) => [value, humanize(value)] as const);
const STATES = titled("unresolved", "open", "acknowledged", "resolved");
const SEVERITIES = titled("critical", "warning", "info");

export default function IncidentsPage() {
  const range = useTimeRange("now-7d");
  const [cluster, setCluster] = useSearchParam("cluster");
  const [state, setState] = useSearchParam("state");
  const [severity, setSeverity] = useSearchParam("severity");
  const clusters = useClusterIds();
  const query = { cluster, state, severity, ...rangeParams(range), limit: LIMIT };
  const incidents = useGet("/api/incidents", { query });
  const filters = (
    <>
      <Filter label="Cluster" all="All clusters" options={clusters} value={cluster} onChange={setCluster} />
      <Filter label="State" all="Any state" options={STATES} value={state} onChange={setState} />
      <Filter
        label="Severity"
        all="Any severity"
        options={SEVERITIES}
        value={severity}
        onChange={setSeverity}
      />
    </>
  );
  return (
    <Page title="Incidents" range={range} actions={filters}>
      {incidents.data?.next && (
        <Notice tone="info">These are the newest {LIMIT}. Narrow the range for older ones.</Notice>
      )}
      <Card title="Newest first" flush>
        <QueryBoundary query={incidents}>
          {({ items }) => (
            <IncidentTable label="Incidents" incidents={items} csv="incidents" empty="No incident matches." />
          )}
        </QueryBoundary>
      </Card>
    </Page>
  );
}
