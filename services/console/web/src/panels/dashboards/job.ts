/** A training job: its pods or its place in Slurm, its GPUs, and the fabric and storage of its nodes. */

import * as gpuQueries from "../gpuQueries";
import type { Dashboard, Panel } from "../panel";
import {
  CLUSTER,
  type GpuSelector,
  OF_POD,
  OF_SLURM_JOB,
  ofPods,
  ofSlurmJobs,
  ON_NODE,
  podsOnNodes,
  relabel,
  select,
  slurmCards,
  slurmJobNodes,
  unfinished,
} from "../selectors";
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

/** Reads a selector at one time, or over each step. */
type Reader = (selector: string) => string;

/** A flag for a strip. `worst` is the end of its scale that means trouble. */
const flags = (worst: "min" | "max", query: (read: Reader) => string) => ({
  query: query((selector) => selector),
  // A step can be shorter than the time between scrapes.
  perStep: query((selector) => `(${worst}_over_time(${selector}[$__interval]) or ${selector})`),
});

const BAD_CONDITIONS = ['condition="Ready", status!="true"', 'condition!="Ready", status="true"'];

/** The conditions that failed at some time in the range, as 1 while they did and 0 otherwise. */
function conditions(read: Reader): string {
  const of = (...matchers: string[]) => select(sources.CONDITIONS, ON_NODE, ...matchers);
  const bad = (reader: Reader) =>
    `max by (node, condition) (${BAD_CONDITIONS.map((matchers) => reader(of(matchers))).join(" or ")})`;
  const failed = bad((selector) => `max_over_time(${selector}[$__range] @ end())`);
  const state = `${bad(read)} or 0 * max by (node, condition) (${of()})`;
  return `((${state}) and ${failed} == 1) and on (node) ${podsOnNodes}`;
}

const working = (read: GpuSelector) => `(${gpuQueries.memoryCopy(read)} > bool 0)[$__range:$__interval]`;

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
];

/** `held` counts its cards, with those that have gone silent. */
const gpuSummary = (read: GpuSelector, held: string): Panel[] => [
  {
    kind: "stat",
    title: "Active GPUs",
    about: "Its GPUs whose utilisation is above zero.",
    width: 3,
    query: `sum(${gpuQueries.utilisation(read)} > bool 0)`,
    of: `max(count(${gpuQueries.memoryUsed(read)}) or ${relabel(held, "held", "yes")})`,
    needs: [sources.UTILISATION],
  },
  {
    kind: "stat",
    title: "Job Efficiency",
    about:
      "The share of its GPU-time in the range in which memory was read or written, at up to 1,440 even steps. A GPU that hangs reads as busy, but moves no memory.",
    width: 3,
    query: `sum(sum_over_time(${working(read)})) / sum(count_over_time(${working(read)}))`,
    unit: "ratio",
    needs: [sources.MEMORY_COPY],
  },
  { kind: "stat", title: "Current FP8 FLOPS", width: 3, query: gpuQueries.fp8Flops(read), ...fp8 },
  {
    kind: "stat",
    title: "GPU Temperatures Running Jobs",
    about: "The hottest of its GPUs.",
    width: 3,
    query: `max(${gpuQueries.temperature(read)})`,
    unit: "celsius",
    needs: [sources.TEMPERATURE],
  },
];

const gpus = (read: GpuSelector): Panel[] => [
  perGpu({
    title: "GPU Core Utilization",
    about: "It can stay at 100% through a stall. Compare it with power and tensor activity.",
    unit: "percent",
    query: gpuQueries.utilisation(read),
    needs: sources.UTILISATION,
  }),
  perGpu({
    title: "GPUs Power Usage",
    about: "A GPU that only waits draws little.",
    unit: "watts",
    query: gpuQueries.power(read),
    needs: sources.POWER,
  }),
  perGpu({
    title: "Tensor Core Util",
    about: "The share of cycles in which the tensor pipe was active.",
    unit: "ratio",
    query: `avg by (node, gpu) (${read(sources.TENSOR)})`,
    needs: sources.TENSOR,
  }),
  {
    kind: "chart",
    title: "Current FP8",
    lines: [{ query: gpuQueries.fp8Flops(read), legend: "Whole job" }],
    ...fp8,
  },
  perGpu({
    title: "GPUs Temperature",
    about: "A GPU that runs hot slows down, and the others wait for it.",
    unit: "celsius",
    query: gpuQueries.temperature(read),
    needs: sources.TEMPERATURE,
  }),
  perGpu({
    title: "GPU Mem Copy",
    about: "The share of time in which memory was read or written.",
    unit: "percent",
    query: gpuQueries.memoryCopy(read),
    needs: sources.MEMORY_COPY,
  }),
  perGpu({
    title: "VRAM Usage",
    about: "Used memory as a share of the card's.",
    unit: "ratio",
    query: `${gpuQueries.memoryUsed(read)} / ${gpuQueries.memory(read)}`,
    needs: sources.MEMORY_USED,
  }),
  perGpu({
    title: "SM Utilization",
    about: "The share of cycles in which a multiprocessor had work.",
    unit: "ratio",
    query: `avg by (node, gpu) (${read(sources.SM)})`,
    needs: sources.SM,
  }),
];

const alerts: Panel = {
  kind: "incidents",
  title: "Alerts",
  about: "The incidents on its nodes in the range.",
  logs: `{${CLUSTER}, k8s_node_name=~"$node"} |~ "NVRM: |SXid|amdgpu|mlx5_core"`,
  needs: [],
  none: "No incident on its nodes in this range.",
};

const health: Panel[] = [
  alerts,
  {
    kind: "states",
    title: "Node conditions",
    about: "When a node was not ready, or one of its other conditions was true.",
    ...flags("max", conditions),
    legend: "{{node}} {{condition}}",
    states: [
      { value: 0, text: "OK", tone: "good" },
      { value: 1, text: "Failing", tone: "critical" },
    ],
    needs: [sources.CONDITIONS],
    none: "No condition failed on its nodes in this range.",
  },
  {
    kind: "states",
    title: "Pod Readiness Timeline",
    about: "Whether each pod was ready.",
    ...flags(
      "min",
      (read) => `max by (namespace, pod) (${read(select(sources.POD_READY, OF_POD, 'condition="true"'))})`,
    ),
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
    { title: "Summary", panels: [...summary, ...gpuSummary(ofPods, `round(sum(${gpuQueries.podGpus}))`)] },
    { title: "GPUs", panels: gpus(ofPods) },
    collectives(OF_POD),
    { title: "Pods and nodes", panels: health },
    ...fabricAndStorage({ nodes: running, needs: [sources.POD_INFO] }),
  ],
};

const slurmNodes: Panel[] = [
  { ...alerts, width: 12 },
  {
    kind: "states",
    title: "Drained Nodes",
    about: "When Slurm gave a node no new jobs.",
    ...flags("max", (read) => `max by (node) (${read(select(sources.SLURM_DRAINED, ON_NODE))})`),
    legend: "{{node}}",
    states: [
      { value: 0, text: "In service", tone: "good" },
      { value: 1, text: "Drained", tone: "critical" },
    ],
    needs: [sources.SLURM_DRAINED],
  },
  {
    kind: "states",
    title: "Nodes (Range)",
    about: "The nodes that it ran on.",
    query: slurmJobNodes,
    legend: "{{node}}",
    states: [{ value: 1, text: "Running", tone: "good" }],
    needs: [sources.MEMORY_USED],
  },
];

const slurmSummary: Panel[] = [
  {
    kind: "stat",
    title: "Nodes",
    about: "The nodes that it runs on.",
    query: `count(${slurmJobNodes})`,
    needs: [sources.MEMORY_USED],
  },
  // Five figures in one row.
  ...gpuSummary(ofSlurmJobs, `count(group by (node, gpu) (${slurmCards}))`).map((panel, index) => ({
    ...panel,
    width: index < 2 ? 2 : 3,
  })),
];

export const slurmJob: Dashboard = {
  id: "slurm-job",
  title: "Slurm job",
  sections: [
    { title: "Summary", panels: slurmSummary },
    { title: "GPUs", panels: gpus(ofSlurmJobs) },
    collectives(OF_SLURM_JOB),
    { title: "Nodes", panels: slurmNodes },
    ...fabricAndStorage({ nodes: slurmJobNodes, needs: [] }),
  ],
};
