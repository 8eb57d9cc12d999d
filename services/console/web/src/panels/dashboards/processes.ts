/** The processes on a node's, a card's or a pod's GPUs. */

import type { Panel } from "../panel";
import * as processQueries from "../processQueries";
import { fromAgent } from "../selectors";
import * as sources from "../sources";

export const processDetails: Panel = {
  kind: "table",
  title: "GPU Process Details",
  about:
    "Processes, from the agent or Alibaba's exporter. Otherwise the pods that the GPU exporter names. An unallocated process has no pod or Slurm job that asked for a GPU. An exceeded allocation is a pod that uses more GPUs than it asked for.",
  rows: processQueries.all,
  labels: {
    process: "Process",
    allocation: "Allocation",
    pod: "Pod",
    namespace: "Namespace",
    container: "Container",
    slurm_job_id: "Slurm job",
    node: "Node",
    gpu: "GPU",
  },
  status: {
    label: "allocation",
    states: [
      { value: "unallocated", text: "Unallocated", tone: "warning" },
      { value: "exceeded", text: "Exceeded", tone: "warning" },
      { value: "unknown", text: "Unknown", tone: "unknown" },
      { value: "allocated", text: "Allocated", tone: "good" },
    ],
  },
  key: processQueries.PROCESS.split(", "),
  columns: [
    { title: "Used memory", query: processQueries.memory, unit: "bytes" },
    { title: "Utilization", query: processQueries.utilisation, unit: "percent" },
    { title: "Count", query: processQueries.count, unit: "count" },
  ],
  needs: [sources.MEMORY_USED],
  none: "No process or pod is named here. The agent names both, and dcgm-exporter names pods with DCGM_EXPORTER_KUBERNETES=true.",
};

export const outsideAllocation: Panel = {
  kind: "stat",
  title: "Processes outside Allocation",
  about:
    "Those that use a GPU that was not asked for. GPU Process Details lists them first. The scheduler may give their cards to others.",
  query: `sum(${processQueries.outsideAllocation}) or 0 * count(${fromAgent(sources.AGENT_INFO)})`,
  needs: [sources.AGENT_INFO],
  none: "This node has no agent.",
};
