/** PromQL that reads any exporter's series, and the agent's, under one set of labels: `node`, `gpu`, `part`, `namespace` and `pod`. */

import type { Spelling } from "./catalog";
import type { CataloguedSource, MetricSource } from "./panel";
import * as sources from "./sources";

export const MIB = 2 ** 20;
export const CLUSTER = 'cluster=~"$cluster"';
export const ON_NODE = 'node=~"$node"';
export const OF_POD = 'namespace=~"$namespace", pod=~"$pod"';
export const OF_SLURM_JOB = 'slurm_job_id=~"$slurm_job"';
export const GPU_RESOURCES = "(nvidia|amd)_com_gpu(_shared)?|nvidia_com_mig_.+|aliyun_com_gpu_mem";
export const POD = "node, namespace, pod";
/** A MIG instance, or a partition of an AMD card. */
export const PART = "node, gpu, part";

/** The smallest of the blanks that DCGM gives for a value that it lacks. */
export const BLANK = 2_147_483_632;
/** Its blank for a float. Bytes and hertz pass the smaller one in earnest. */
const FLOAT_BLANK = 2 ** 47;
const NODE_LABELS = ["kubernetes_node", "node", "node_name", "k8s_node_name", "NodeName"];
const POOL_LABELS = [
  "label_pool",
  "label_karpenter_sh_nodepool",
  "label_cloud_google_com_gke_nodepool",
  "label_eks_amazonaws_com_nodegroup",
  "label_kubernetes_azure_com_agentpool",
  "label_alibabacloud_com_nodepool_id",
  "label_node_kubernetes_io_instance_type",
];

const quotedList = (labels: string[]) => labels.map((label) => `"${label}"`).join(", ");

export const relabel = (series: string, label: string, value: string, from = "", pattern = "") =>
  `label_replace(${series}, "${label}", "${value}", "${from}", "${pattern}")`;

/** Sets each label to the first of its sources that a series has. */
export function firstOf(series: string, labels: Record<string, string[]>): string {
  return Object.entries(labels).reduce((inner, [label, from]) => {
    const joined = `label_join(${inner}, "${label}", ";", ${quotedList(from)})`;
    return relabel(joined, label, "$1", label, ";*([^;]*).*");
  }, series);
}

/** Matches on labels that the query has made, which a selector cannot. */
export function where(series: string, ...patterns: [label: string, pattern: string][]): string {
  const joined = `label_join(${series}, "kept", ";", ${quotedList(patterns.map(([label]) => label))})`;
  const marked = relabel(joined, "kept", "yes", "kept", patterns.map(([, each]) => `(${each})`).join(";"));
  return `(${marked} and on (kept) ${relabel("vector(1)", "kept", "yes")})`;
}

export const select = ({ metrics }: Pick<MetricSource, "metrics">, ...matchers: string[]): string =>
  `{${[`__name__=~"${metrics.join("|")}"`, CLUSTER, ...matchers].join(", ")}}`;

/** Spares the store other nodes' series, where the scraper names the node. `where` does the exact work. */
const NEAR_NODE = 'kubernetes_node=~"$node|", node=~"$node|"';
const ON_GPU = 'gpu=~"$gpu|", gpu_id=~"$gpu|"';

const unlessExporter = (series: string, label: string) =>
  relabel(series, label, "", label, ".*(dcgm|metrics)-exporter.*");

const ofAgent = ({ spellings }: CataloguedSource) => spellings.filter(({ sender }) => sender === "agent");
const ofExporters = ({ spellings }: CataloguedSource) => spellings.filter(({ sender }) => sender !== "agent");
const selectNames = (spellings: Spelling[], ...matchers: string[]) =>
  select({ metrics: spellings.map(({ name }) => name) }, ...matchers);

/** The agent's series, in the catalog's unit. Its labels need no renaming. */
export const fromAgent = (source: CataloguedSource, ...matchers: string[]) =>
  `(${values(ofAgent(source), [ON_NODE, ...matchers])})`;

/** What to take of all the samples in the range. */
export type Statistic = "min" | "max" | "sum" | "count";

/** `lately` also finds the series that have stopped, and their values mean nothing. */
type Over = Statistic | "lately";

/** Blanks are left in, since PromQL cannot filter the samples of a range. */
function valuesOver(over: Over, spellings: Spelling[], matchers: string[]): string {
  if (over === "lately") {
    // All of the last day would be hundreds of samples of each card, for every figure.
    const series = selectNames(spellings, ...matchers);
    return `last_over_time(${series}[2h]) or ${series} offset 1d`;
  }
  // These functions drop the name, and series that differ in nothing else would collide.
  const named = spellings.map((spelling) => {
    const series = `${over}_over_time(${selectNames([spelling], ...matchers)}[$__range])`;
    const scaled = over === "count" || spelling.scale === 1 ? series : `${series} * ${spelling.scale}`;
    return relabel(scaled, "metric", spelling.name);
  });
  return named.join(" or ");
}

/**
 * A source's values in the catalog's unit, with one selector for all names of the same scale. If the source is several
 * measurements, the label `measurement` tells them apart.
 */
function values(spellings: Spelling[], matchers: string[], over?: Over): string {
  if (over) return valuesOver(over, spellings, matchers);
  const measurements = [...new Set(spellings.map(({ measurement }) => measurement))];
  const scales = [...new Set(spellings.map(({ scale }) => scale))];
  const ofScale = (scale: number) => {
    const own = spellings.filter((spelling) => spelling.scale === scale);
    const metrics = own.map(({ name }) => name);
    let series = select({ metrics }, ...matchers);
    // The agent sends no blanks, and a bandwidth of its own would pass for one.
    if (own.some(({ sender }) => sender !== "agent"))
      series = `(${series} < ${scale < 1 ? FLOAT_BLANK : BLANK})`;
    for (const measurement of measurements.length > 1 ? measurements : []) {
      const names = own.filter((spelling) => spelling.measurement === measurement).map(({ name }) => name);
      if (names.length > 0) series = relabel(series, "measurement", measurement, "__name__", names.join("|"));
    }
    if (scale === 1) return series;
    // Arithmetic drops the name, and series that differ in nothing else would collide.
    return `${metrics.length > 1 ? relabel(series, "metric", "$1", "__name__", "(.+)") : series} * ${scale}`;
  };
  return scales.map(ofScale).join(" or ");
}

/** `Hostname` can hold the name of the exporter's pod. A second scrape that has only that must not add a node. */
function exporterReadings(source: CataloguedSource, matchers: string[], over?: Over): string {
  const named = firstOf(values(ofExporters(source), [NEAR_NODE, ON_GPU, ...matchers], over), {
    node: [...NODE_LABELS, "Hostname", "hostname"],
    gpu: ["gpu", "gpu_id"],
    part: ["GPU_I_ID", "gpu_partition_id"],
  });
  return where(unlessExporter(named, "node"), ["node", ".+"], ["node", "$node"]);
}

/** Adds the agent's readings of the cards that `exported` lacks. */
function orAgent(exported: string, source: CataloguedSource, matchers: string[], over?: Over): string {
  if (ofAgent(source).length === 0) return exported;
  const own = values(ofAgent(source), [ON_NODE, 'gpu=~"$gpu"', ...matchers], over);
  return `${exported} or on (node, gpu) ${relabel(own, "part", "$1", "GPU_I_ID", "(.+)")}`;
}

export interface SelectorOptions {
  /** Labels to keep besides `PART`. */
  keep?: string[];
  matchers?: string[];
}

export type GpuSelector = (source: CataloguedSource, reading?: SelectorOptions) => string;

/** A card's series repeat under each name and for each pod with a time slice of it, so this never takes the sum. */
const once = (series: string, keep: string[]) => `max by (${[PART, ...keep].join(", ")}) (${series})`;

/** One series for each card, or part of a card, on the scope's nodes. */
export const onNodes: GpuSelector = (source, { keep = [], matchers = [] } = {}) =>
  once(orAgent(exporterReadings(source, matchers), source, matchers), keep);

/** One series for each card on the scope's nodes, from all the series that it had. Each new pod starts another. */
export function perCard(over: Over, source: CataloguedSource, ...matchers: string[]): string {
  const merge = { min: "min", max: "max", sum: "sum", count: "sum", lately: "group" }[over];
  return `${merge} by (node, gpu) (${orAgent(exporterReadings(source, matchers, over), source, matchers, over)})`;
}

/** An exporter's readings of the scope's pods. A plain `pod` may be the exporter itself. */
export function exportedByPod(source: CataloguedSource, matchers: string[] = []): string {
  const named = firstOf(exporterReadings(source, matchers), {
    namespace: ["NamespaceName", "exported_namespace", "pod_namespace", "namespace"],
    pod: ["PodName", "exported_pod", "pod_name", "pod"],
  });
  return where(unlessExporter(named, "pod"), ["pod", ".+"], ["pod", "$pod"], ["namespace", "$namespace"]);
}

/** One series for each card and pod that an exporter or the agent ties together. */
export const byPod: GpuSelector = (source, { keep = [], matchers = [] } = {}) =>
  once(orAgent(exportedByPod(source, matchers), source, [OF_POD, 'pod!=""', ...matchers]), [
    "namespace",
    "pod",
    ...keep,
  ]);

/** Leaves out pods that have finished, whose series stay until they are deleted. */
export const unfinished = (series: string) =>
  `(${series} unless on (namespace, pod) ${select(sources.POD_PHASE, OF_POD, 'phase=~"Succeeded|Failed"')} == 1)`;

/** What scheduled, unfinished pods hold. The inner `max` folds replicas of kube-state-metrics. */
export function limits(resources = GPU_RESOURCES): string {
  const selector = select(sources.LIMITS, ON_NODE, 'node!=""', OF_POD, `resource=~"${resources}"`);
  const containers = `max by (node, namespace, pod, container, resource) (${selector} > 0)`;
  return unfinished(`sum by (node, namespace, pod, resource) (${containers})`);
}

/** The cards of the scope's pods. Where nothing names any of them, all the cards of their nodes. */
export const ofPods: GpuSelector = (source, reading = {}) =>
  `(${once(byPod(source, reading), reading.keep ?? [])} or on (node) (${onNodes(source, reading)} and on (node) ${limits()}))`;

export const podsOnNodes = `max by (node, namespace, pod) (${select(sources.POD_INFO, OF_POD, ON_NODE, 'node!=""')})`;

/** Some epilogs write 0 for a GPU that is free. */
const JOB_ID = "[^0].*|0.+";

function slurmReadings(source: CataloguedSource, matchers: string[], over?: Over): string {
  // `job_id` is a Slurm job's only on AMD's series, which have `gpu_id`.
  const joined = `label_join(${exporterReadings(source, matchers, over)}, "amd_job", ";", "gpu_id", "job_id")`;
  const named = firstOf(relabel(joined, "slurm_job_id", "$1", "amd_job", ".+;(.+)"), {
    slurm_job_id: ["hpc_job", "slurm_job_id"],
  });
  const exported = where(named, ["slurm_job_id", JOB_ID], ["slurm_job_id", "$slurm_job"]);
  return orAgent(exported, source, [OF_SLURM_JOB, 'slurm_job_id!=""', ...matchers], over);
}

/** One series for each card of the scope's Slurm jobs. Keep `slurm_job_id` to tell the jobs apart. */
export const ofSlurmJobs: GpuSelector = (source, { keep = [], matchers = [] } = {}) =>
  once(slurmReadings(source, matchers), keep);

const byJob = (over?: Over) =>
  `group by (node, gpu, slurm_job_id) (${slurmReadings(sources.MEMORY_USED, [], over)})`;

/** The same with `slurm_job_id`, and with the cards that have gone silent while their job still runs on the node. */
export const slurmCards = `(${byJob()} or on (node, gpu) (${byJob("lately")} and on (node, slurm_job_id) ${byJob()}))`;

/** One series for each node on which the scope's Slurm jobs run. */
export const slurmJobNodes = `group by (node) (${fromAgent(sources.SLURM_JOB, OF_SLURM_JOB)} or ${ofSlurmJobs(sources.MEMORY_USED)})`;

/** It has series if anything in the cluster tells of Slurm. A free node's own exporter does not. */
export const signsOfSlurm = [
  select({ metrics: [...sources.SLURM_DRAINED.metrics, ...sources.SLURM_JOB.metrics] }),
  ...['hpc_job!=""', 'slurm_job_id!=""', 'gpu_id!="", job_id!=""'].map((label) =>
    select(sources.MEMORY_USED, label),
  ),
]
  .map((series) => `group(${series})`)
  .join(" or ");

/** node-exporter's series name their node only by `instance`. */
function hosts(): string {
  const named = firstOf(select(sources.UNAME, NEAR_NODE), { node: [...NODE_LABELS, "nodename"] });
  return `topk by (instance) (1, max by (instance, node) (${named}))`;
}

/** The `node` that had each `address`, among these regular expressions, at some time in the range. */
export function nodesAt(addresses: string): string {
  const seen = (metric: string, matcher: string) => `last_over_time(${metric}{${matcher}}[$__range])`;
  const hosts = firstOf(seen("node_uname_info", `instance=~"(${addresses})(:[0-9]+)?"`), {
    node: [...NODE_LABELS, "nodename"],
  });
  const listed = seen("kube_node_info", `internal_ip=~"${addresses}"`);
  const named = [
    relabel(hosts, "address", "$1", "instance", "(.+?)(:[0-9]+)?"),
    relabel(listed, "address", "$1", "internal_ip", "(.+)"),
  ];
  return `group by (cluster, address, node) (${named.join(" or on (cluster, address) ")})`;
}

/** A node-exporter counter's change over two minutes, on those nodes that `nodes` has at that time. */
export function hostChange(
  nodes: string,
  change: "rate" | "increase",
  metric: string,
  ...matchers: string[]
): string {
  const selector = `${metric}{${[CLUSTER, NEAR_NODE, ...matchers].join(", ")}}`;
  return `(${change}(${selector}[2m]) * on (instance) group_left (node) (${hosts()} and on (node) ${nodes}))`;
}

/** The same for the rate of each fabric port, from node-exporter or else the agent. */
export function portRate(nodes: string, source: CataloguedSource): string {
  const exported = ofExporters(source).map(({ name }) => hostChange(nodes, "rate", name));
  const own = `rate(${selectNames(ofAgent(source), ON_NODE)}[2m]) and on (node) ${nodes}`;
  return `max by (node, device, port) (${exported.join(" or ")} or on (node, device, port) (${own}))`;
}

const PORT_ACTIVE = 4;

/** One series for each node. */
export function activePorts(): string {
  const exported = selectNames(ofExporters(sources.PORT_STATE));
  const own = `sum by (node) (${fromAgent(sources.PORT_STATE)} == bool ${PORT_ACTIVE})`;
  const covered = `(${hosts()} and on (instance) ${exported})`;
  return `sum by (instance) (${exported} == bool ${PORT_ACTIVE}) or (${own} unless on (node) ${covered})`;
}

/** The agent's series of the cards that it reads, which show a GPU node where Kubernetes does not. */
export const agentCards = (...matchers: string[]) => selectNames(ofAgent(sources.MEMORY_USED), ...matchers);

const labelledPools = firstOf(`kube_node_labels{${CLUSTER}}`, { pool: POOL_LABELS });
const agentPools = select(sources.AGENT_INFO, 'pool!=""');

export const pools = `max by (cluster, node, pool) (${labelledPools} or on (cluster, node) ${agentPools})`;

/** Gives each series the `pool` of its node, if that is known. */
export const withPool = (series: string) =>
  `(${series} * on (cluster, node) group_left (pool) topk by (cluster, node) (1, ${pools}) or on (cluster, node) ${series})`;
