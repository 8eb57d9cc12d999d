/** A training job: its pods, their GPUs, and the fabric and storage of their nodes. */

import * as gpuQueries from "../gpuQueries";
import type { Dashboard, Panel } from "../panel";
import { CLUSTER, OF_POD, ofPods, ON_NODE, podsOnNodes, relabel, select, unfinished } from "../selectors";
import * as sources from "../sources";
import { fabricAndStorage } from "./job-io";
import { collectives } from "./job-nccl";
import { perGpu } from "./shared";

/** Each pod's owner, or that owner's own where it is a Job or a ReplicaSet that has one. */
export function owners(pods = OF_POD): string {
  const direct = `max by (namespace, pod, owner_kind, owner_name) (${select(sources.POD_OWNER, pods)})`;
  const above = (metric: string, kind: string, label: string) => {
    const series = `${metric}{${CLUSTER}, namespace=~"$namespace", owner_name!~"|<none>"}`;
    const owner = relabel(relabel(series, "kind", kind), "name", "$1", label, "(.+)");
    return `max by (namespace, kind, name, owner_kind, owner_name) (${owner})`;
  };
  const parents = [
    above("kube_job_owner", "Job", "job_name"),
    above("kube_replicaset_owner", "ReplicaSet", "replicaset"),
  ];
  const keyed = relabel(
    relabel(direct, "kind", "$1", "owner_kind", "(.+)"),
    "name",
    "$1",
    "owner_name",
    "(.+)",
  );
  const parent = `topk by (namespace, kind, name) (1, ${parents.join(" or ")})`;
  return `(${keyed} * on (namespace, kind, name) group_left (owner_kind, owner_name) ${parent} or on (namespace, pod) ${direct})`;
}

const owner = (title: string, label: string): Panel => ({
  kind: "stat",
  title,
  about: "The Kubernetes object that owns the job's pods.",
  width: 3,
  query: `group by (${label}) (${owners()})`,
  label,
  needs: [sources.POD_OWNER],
});

const running = unfinished(podsOnNodes);
const inPhase = (phase: string, value: number) =>
  `${value} * (max by (namespace, pod) (${select(sources.POD_PHASE, OF_POD, `phase="${phase}"`)}) == 1)`;
const PHASES = [
  { value: 1, text: "Succeeded", tone: "unknown" },
  { value: 2, text: "Pending", tone: "warning" },
  { value: 3, text: "Running", tone: "good" },
  { value: 4, text: "Failed", tone: "critical" },
] as const;

const conditions = (matchers: string) =>
  `max by (node, condition) (${select(sources.CONDITIONS, ON_NODE, matchers)} == 1)`;
const badConditions = [
  conditions('condition="Ready", status!="true"'),
  conditions('condition!="Ready", status="true"'),
];

const working = `(${gpuQueries.memoryCopy(ofPods)} > bool 0)[$__range:$__interval]`;

const fp8 = {
  about: "Tensor activity times the card's dense FP8 peak. The cards do not report which precision ran.",
  estimate: true,
  unit: "flops" as const,
  needs: [sources.TENSOR],
  none: "At this time it runs on no card with a known FP8 peak.",
};

const summary: Panel[] = [
  owner("Kind", "owner_kind"),
  owner("Name", "owner_name"),
  {
    kind: "stat",
    title: "Nodes",
    about: "The nodes of its unfinished pods.",
    query: `count(group by (node) (${running}))`,
    needs: [sources.POD_INFO],
  },
  {
    kind: "stat",
    title: "Pods",
    about: "Its scheduled, unfinished pods.",
    query: `count(${running})`,
    needs: [sources.POD_INFO],
  },
  {
    kind: "stat",
    title: "Uptime",
    about: "Since the first of its unfinished pods started.",
    query: `time() - min(${unfinished(select(sources.POD_START, OF_POD))})`,
    unit: "seconds",
    needs: [sources.POD_START],
  },
  {
    kind: "stat",
    title: "Active GPUs",
    about: "Its GPUs whose utilisation is above zero.",
    width: 3,
    query: `sum(${gpuQueries.utilisation(ofPods)} > bool 0)`,
    of: `count(${gpuQueries.memoryUsed(ofPods)})`,
    needs: [sources.UTILISATION],
  },
  {
    kind: "stat",
    title: "Job Efficiency",
    about:
      "The share of its GPU-time in the range in which memory was read or written. A GPU that hangs reads as busy, but moves no memory.",
    width: 3,
    query: `sum(sum_over_time(${working})) / sum(count_over_time(${working}))`,
    unit: "ratio",
    needs: [sources.MEMORY_COPY],
  },
  { kind: "stat", title: "Current FP8 FLOPS", width: 3, query: gpuQueries.fp8Flops(ofPods), ...fp8 },
  {
    kind: "stat",
    title: "GPU Temperatures Running Jobs",
    about: "The hottest of its GPUs.",
    width: 3,
    query: `max(${gpuQueries.temperature(ofPods)})`,
    unit: "celsius",
    needs: [sources.TEMPERATURE],
  },
];

const gpus: Panel[] = [
  perGpu({
    title: "GPU Core Utilization",
    about: "It can stay at 100% through a stall. Compare it with power and tensor activity.",
    unit: "percent",
    query: gpuQueries.utilisation(ofPods),
    needs: sources.UTILISATION,
  }),
  perGpu({
    title: "GPUs Power Usage",
    about: "A GPU that only waits draws little.",
    unit: "watts",
    query: gpuQueries.power(ofPods),
    needs: sources.POWER,
  }),
  perGpu({
    title: "Tensor Core Util",
    about: "The share of cycles in which the tensor pipe was active.",
    unit: "ratio",
    query: `avg by (node, gpu) (${ofPods(sources.TENSOR)})`,
    needs: sources.TENSOR,
  }),
  {
    kind: "chart",
    title: "Current FP8",
    lines: [{ query: gpuQueries.fp8Flops(ofPods), legend: "Whole job" }],
    ...fp8,
  },
  perGpu({
    title: "GPUs Temperature",
    about: "A GPU that runs hot slows down, and the others wait for it.",
    unit: "celsius",
    query: gpuQueries.temperature(ofPods),
    needs: sources.TEMPERATURE,
  }),
  perGpu({
    title: "GPU Mem Copy",
    about: "The share of time in which memory was read or written.",
    unit: "percent",
    query: gpuQueries.memoryCopy(ofPods),
    needs: sources.MEMORY_COPY,
  }),
  perGpu({
    title: "VRAM Usage",
    about: "Used memory as a share of the card's.",
    unit: "ratio",
    query: `${gpuQueries.memoryUsed(ofPods)} / ${gpuQueries.memory(ofPods)}`,
    needs: sources.MEMORY_USED,
  }),
  perGpu({
    title: "SM Utilization",
    about: "The share of cycles in which a multiprocessor had work.",
    unit: "ratio",
    query: `avg by (node, gpu) (${ofPods(sources.SM)})`,
    needs: sources.SM,
  }),
];

const health: Panel[] = [
  {
    kind: "incidents",
    title: "Alerts",
    about: "The incidents on its nodes in the range.",
    logs: `{${CLUSTER}, k8s_node_name=~"$node"} |~ "NVRM: |SXid|amdgpu|mlx5_core"`,
    needs: [],
    none: "No incident on its nodes in this range.",
  },
  {
    kind: "states",
    title: "Node conditions",
    about: "When a node was not ready, or one of its other conditions was true.",
    query: `(${badConditions.join(" or ")}) and on (node) ${podsOnNodes}`,
    legend: "{{node}} {{condition}}",
    states: [{ value: 1, text: "Failing", tone: "critical" }],
    needs: [sources.CONDITIONS],
    none: "No condition failed on its nodes in this range.",
  },
  {
    kind: "states",
    title: "Pod Readiness Timeline",
    about: "Whether each pod was ready.",
    query: `max by (namespace, pod) (${select(sources.POD_READY, OF_POD, 'condition="true"')})`,
    legend: "{{pod}}",
    states: [
      { value: 1, text: "Ready", tone: "good" },
      { value: 0, text: "Not ready", tone: "critical" },
    ],
    needs: [sources.POD_READY],
  },
  {
    kind: "states",
    title: "Nodes (Range)",
    about: "The nodes that it ran on, and the phase of its pods there.",
    query: `max by (node) (${podsOnNodes} * on (namespace, pod) group_left () (${PHASES.map(({ text, value }) => inPhase(text, value)).join(" or ")}))`,
    legend: "{{node}}",
    states: [...PHASES],
    needs: [sources.POD_INFO, sources.POD_PHASE],
  },
];

export const job: Dashboard = {
  id: "job",
  title: "Training job",
  sections: [
    { title: "Summary", panels: summary },
    { title: "GPUs", panels: gpus },
    collectives,
    { title: "Pods and nodes", panels: health },
    ...fabricAndStorage,
  ],
};
