import { useClusterIds } from "../../api/clusters";
import { useStalledJobs } from "../../api/jobs";
import { useGet } from "../../api/query";
import { JobTable } from "../../fleet/JobTable";
import { useSearchParam } from "../../router/searchParams";
import { rangeParams, useTimeRange } from "../../router/timeRange";
import { Notice } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Filter } from "../../ui/Form";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { EmptyState } from "../../ui/status";
import { useDebounced } from "../../ui/useDebounced";

const LIMIT = 1000;
const DEBOUNCE_MS = 250;

/** The table shows `namespace/name`, which the API takes apart. */
function parseSearch(text: string): { namespace?: string; contains: string } {
  const [first = "", name] = text.trim().split("/");
  return name === undefined ? { contains: first } : { namespace: first, contains: name };
}

export default function JobsPage() {
  const range = useTimeRange("now-6h");
  const [cluster, setCluster] = useSearchParam("cluster");
  const [typed, setTyped] = useSearchParam("contains");
  const contains = useDebounced(typed, DEBOUNCE_MS);
  const clusters = useClusterIds();
  const query = { cluster, ...parseSearch(contains), ...rangeParams(range), limit: LIMIT };
  const jobs = useGet("/api/jobs", { query });
  const stalled = useStalledJobs(cluster, range);
  const filters = (
    <>
      <input
        type="search"
        aria-label="Job name"
        placeholder="Name or namespace/name"
        value={typed}
        onChange={(event) => setTyped(event.target.value)}
      />
      <Filter label="Cluster" all="All clusters" options={clusters} value={cluster} onChange={setCluster} />
    </>
  );
  const empty = (
    <EmptyState title="No job matches">
      Jobs come from kube-state-metrics, or from the pods and Slurm jobs that the GPU exporter or the agent
      names.
    </EmptyState>
  );
  return (
    <Page title="Jobs" actions={filters} range={range}>
      {jobs.data?.next && (
        <Notice tone="info">These are the first {LIMIT}. Search by name for others.</Notice>
      )}
      <Card title="Those that lose time first" flush>
        <QueryBoundary query={jobs}>
          {({ items }) => <JobTable label="Jobs" jobs={items} stalled={stalled} csv="jobs" empty={empty} />}
        </QueryBoundary>
      </Card>
    </Page>
  );
}
