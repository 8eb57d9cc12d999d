import { useEffect, useState } from "react";

import type { Paged } from "../../api/client";
import type { Cluster } from "../../api/inventory";
import type { Job } from "../../api/jobs";
import { useGet } from "../../api/load";
import { JobTable } from "../../fleet/JobTable";
import { useStalled } from "../../fleet/stalls";
import { Page } from "../../shell/Page";
import { rangeParams, useRange } from "../../shell/range";
import { useParam } from "../../shell/router";
import { Notice } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Filter } from "../../ui/Form";
import { Empty, Load } from "../../ui/State";

const LIMIT = 1000;
const TYPING_MS = 250;

/** The table shows `namespace/name`, which the API takes apart. */
function named(text: string): { namespace?: string; contains: string } {
  const [first = "", name] = text.trim().split("/");
  return name === undefined ? { contains: first } : { namespace: first, contains: name };
}

export default function JobsPage() {
  const range = useRange("now-6h");
  const [cluster, setCluster] = useParam("cluster");
  const [typed, setTyped] = useParam("contains");
  const [contains, setContains] = useState(typed);
  useEffect(() => {
    const timer = setTimeout(() => setContains(typed), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);

  const clusters = useGet<Paged<Cluster>>("/api/clusters").data?.items.map(({ id }) => id) ?? [];
  const jobs = useGet<Paged<Job>>("/api/jobs", {
    cluster,
    ...named(contains),
    ...rangeParams(range),
    limit: LIMIT,
  });
  const stalled = useStalled(cluster);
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
    <Empty title="No job matches">
      Jobs come from kube-state-metrics, or from the GPU exporter's pod labels.
    </Empty>
  );
  return (
    <Page title="Jobs" actions={filters} range={range}>
      {jobs.data?.next && (
        <Notice tone="info">These are the first {LIMIT}. Search by name for others.</Notice>
      )}
      <Card title="Stalled and running first" flush>
        <Load from={jobs}>
          {({ items }) => <JobTable label="Jobs" jobs={items} stalled={stalled} csv="jobs" empty={empty} />}
        </Load>
      </Card>
    </Page>
  );
}
