/** Panels that several dashboards show, each within its own scope. */

import * as gpuQueries from "../gpuQueries";
import type { ChartPanel, MetricSource, Panel, TablePanel, XidsPanel } from "../panel";
import * as processQueries from "../processQueries";
import { limits, MIB, ofSlurmJobs, onNodes, POD, podsOnNodes, slurmCards, withPool } from "../selectors";
import * as sources from "../sources";

export const GPU_LEGEND = "{{node}} GPU {{gpu}}";

type PerGpu = Pick<ChartPanel, "title" | "about" | "unit" | "width"> & { query: string; needs: MetricSource };

export const perGpu = ({ query, needs, ...panel }: PerGpu, legend = GPU_LEGEND): ChartPanel => ({
  kind: "chart",
  ranked: true,
  needs: [needs],
  lines: [{ query, legend }],
  ...panel,
});

/** Nothing allocated is 0, provided that the nodes report. */
const orZero = (series: string, whole: string) => `sum(${series}) or 0 * count(${whole})`;

export const allocatedGpus: Panel = {
  kind: "stat",
  title: "Allocated GPUs",
  about:
    "What the limits of scheduled, unfinished pods hold, and the cards of Slurm jobs, used or not. A pod's share counts as its part of a card.",
  query: orZero(gpuQueries.allocatedGpus, gpuQueries.offeringNodes),
  of: `sum(${gpuQueries.offeredGpus})`,
  needs: [sources.OFFERED, sources.HELD],
};

export const allocatedMemory: Panel = {
  kind: "stat",
  title: "Allocated GPU Memory",
  about:
    "The memory of the allocated cards and shares, used or not. A node on which no card reports is left out.",
  query: orZero(
    gpuQueries.memoryOf(gpuQueries.allocatedGpus),
    `${gpuQueries.offeringNodes} and on (node) ${gpuQueries.memoryUsed(onNodes)}`,
  ),
  // A card that has fallen off the bus is still offered and allocated, and no longer reports its memory.
  of: `sum(${gpuQueries.offeredMemory})`,
  unit: "bytes",
  needs: [sources.OFFERED, sources.HELD, sources.MEMORY_USED],
};

export const usedMemory: Panel = {
  kind: "stat",
  title: "Used GPU Memory",
  about: "What the cards report as in use.",
  query: `sum(${gpuQueries.memoryUsed(onNodes)})`,
  of: `sum(${gpuQueries.memory(onNodes)})`,
  unit: "bytes",
  needs: [sources.MEMORY_USED],
};

export const meanUtilisation = (title: string): Panel => ({
  kind: "stat",
  title,
  about: "The mean over all cards. A GPU that waits for its peers can still read 100%.",
  query: `avg(${gpuQueries.utilisation(onNodes)})`,
  unit: "percent",
  needs: [sources.UTILISATION],
});

export const podDetails: Panel = {
  kind: "table",
  title: "GPU Pod Details",
  about: "The pods that hold GPUs. Allocated is what their limits hold, and used is what the cards report.",
  rows: `${podsOnNodes} and on (namespace, pod) ${limits()}`,
  labels: { pod: "Pod", namespace: "Namespace", node: "Node" },
  key: POD.split(", "),
  columns: [
    { title: "Allocated GPUs", query: gpuQueries.podGpus, unit: "count" },
    { title: "Allocated memory", query: gpuQueries.memoryOf(gpuQueries.podGpus), unit: "bytes" },
    { title: "Used memory", query: processQueries.podMemory, unit: "bytes" },
    { title: "Allocated compute", query: `sum by (${POD}) (${limits(gpuQueries.COMPUTE)})`, unit: "percent" },
  ],
  needs: [sources.POD_INFO, sources.LIMITS],
  none: "No pod holds a GPU.",
  scheduler: "kubernetes",
};

const slurmMemory = ofSlurmJobs(sources.MEMORY_USED, { keep: ["slurm_job_id"] });
const cardsByJob = `count by (slurm_job_id, node) (${slurmCards})`;

export const slurmJobDetails: Panel = {
  kind: "table",
  title: "Slurm Job Details",
  about: "The Slurm jobs that hold GPUs, on each of their nodes.",
  rows: cardsByJob,
  labels: { slurm_job_id: "Slurm job", node: "Node" },
  key: ["slurm_job_id", "node"],
  columns: [
    { title: "Allocated GPUs", query: cardsByJob, unit: "count" },
    { title: "Used memory", query: `sum by (slurm_job_id, node) (${slurmMemory}) * ${MIB}`, unit: "bytes" },
  ],
  needs: [sources.MEMORY_USED],
  none: "No Slurm job holds a GPU.",
  scheduler: "slurm",
};

const lastXids = `count_values by (cluster, node, gpu) ("xid", max by (cluster, node, gpu) (${onNodes(sources.LAST_XID, { keep: ["cluster"] })}) > 0)`;
const xidGpus = `count by (cluster, pool, xid) (${withPool(`max_over_time(${lastXids}[$__range:$__interval])`)})`;

const latestXids: TablePanel = {
  kind: "table",
  title: "Latest Xids by Cluster and Pool",
  about:
    "The GPUs whose latest Xid had each code at some time in the range. A code stays until the GPU is reset. The agent sends Xids as kernel lines, which only the console counts.",
  rows: xidGpus,
  labels: { cluster: "Cluster", pool: "Node pool", xid: "Xid" },
  key: ["cluster", "pool", "xid"],
  columns: [{ title: "GPUs", query: xidGpus, unit: "count" }],
  needs: [sources.LAST_XID],
  none: "No GPU reported an Xid in this range.",
};

export const xids: XidsPanel = {
  kind: "xids",
  title: "Xids by Cluster and Pool",
  about: "The Xid incidents in the range, from kernel lines and from DCGM. Each code links to its latest.",
  needs: [],
  none: "No Xid was seen in this range.",
  inGrafana: latestXids,
};
