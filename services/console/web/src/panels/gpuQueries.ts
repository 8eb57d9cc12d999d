/** What cards measure, and how much of them pods and Slurm jobs hold. Memory is in bytes. */

import type { CataloguedSource } from "./panel";
import {
  BLANK,
  CLUSTER,
  firstOf,
  GPU_RESOURCES,
  type GpuSelector,
  limits,
  MIB,
  ON_NODE,
  onNodes,
  PART,
  perCard,
  relabel,
  select,
  signsOfSlurm,
  slurmCards,
  type Statistic,
} from "./selectors";
import * as sources from "./sources";
import { DRIVER_LABELS } from "./uncatalogued";

const MIG = { matchers: ['GPU_I_ID!=""'] };

const partMemory = (read: GpuSelector, keep: string[] = [], matchers: string[] = []) =>
  `sum without (measurement) (${read(sources.MEMORY_PARTS, { keep: ["measurement", ...keep], matchers })}) * ${MIB}`;

export const memory = (read: GpuSelector) => `sum by (node, gpu) (${partMemory(read)})`;
export const memoryUsed = (read: GpuSelector) => `sum by (node, gpu) (${read(sources.MEMORY_USED)} * ${MIB})`;
export const memoryCopy = (read: GpuSelector) => `avg by (node, gpu) (${read(sources.MEMORY_COPY)})`;
export const temperature = (read: GpuSelector) => `max by (node, gpu) (${read(sources.TEMPERATURE)})`;
export const power = (read: GpuSelector) => `max by (node, gpu) (${read(sources.POWER)})`;

/** A card cut by MIG reports no utilisation. Its instances' activity stands in, weighted by their memory. */
export function utilisation(read: GpuSelector): string {
  const [activity, size] = [read(sources.ENGINE, MIG), partMemory(onNodes, [], MIG.matchers)];
  const weighted = `sum by (node, gpu) (${activity} * on (${PART}) (${size}))`;
  const weights = `sum by (node, gpu) (${size} and on (${PART}) ${activity})`;
  return `(avg by (node, gpu) (${read(sources.UTILISATION)}) or 100 * ${weighted} / ${weights})`;
}

/**
 * Each card's least, mean and greatest percentage in the range, from all its samples. Where those cannot tell, it is
 * from `reading` at each step: under MIG, where a blank is among them, and for a mean that time slices would weigh.
 */
export function spread(source: CataloguedSource, reading: string): Record<"min" | "avg" | "max", string> {
  const all = (statistic: Statistic, ...matchers: string[]) => perCard(statistic, source, ...matchers);
  const max = `${all("max")} < ${BLANK}`;
  const mean = `(${all("sum")} / ${all("count")} and ${max}) unless ${all("count", 'vgpu!=""')}`;
  const orSampled = (exact: string, statistic: string) =>
    `((${exact}) or ${statistic}_over_time(${reading}[$__range:$__interval]) or ${reading})`;
  return {
    min: orSampled(`${all("min")} < ${BLANK}`, "min"),
    avg: orSampled(mean, "avg"),
    max: orSampled(max, "max"),
  };
}

export function identities(read: GpuSelector): string {
  const names = {
    uuid: ["UUID", "uuid", "gpu_uuid"],
    model: ["modelName", "card_model"],
    driver: [...DRIVER_LABELS, "driver_version"],
  };
  const named = firstOf(read(sources.MEMORY_USED, { keep: Object.values(names).flat() }), names);
  return `group by (node, gpu, uuid, model, driver) (${named})`;
}

export const capacity = (resources = GPU_RESOURCES) =>
  `max by (node, resource) (${select(sources.CAPACITY, ON_NODE, `resource=~"${resources}"`)} > 0)`;

const cardMemory = `avg by (node) (${memory(onNodes)})`;
const reportingCards = `count by (node) (${memoryUsed(onNodes)})`;
/** A card that has gone silent is still there. */
const knownCards = `count by (node) (${perCard("lately", sources.MEMORY_USED)})`;

/**
 * The part of a card that one unit of each resource is, by node:
 *
 * - A MIG profile is its instance's share of the card's memory.
 * - Any other resource is spread evenly over the cards: 1 unit each for whole cards, 4 for four time slices, 31 for
 *   `aliyun.com/gpu-mem` on 31.7 GiB.
 * - A GPU is a whole card, however long some have been silent, where no more are allocatable than report, and where
 *   NVIDIA's label says so.
 * - Without an exporter, a GPU is taken to be a whole card.
 */
function cardsPerUnit(): string {
  const profiles = partMemory(onNodes, ["GPU_I_PROFILE"], MIG.matchers);
  const named = relabel(profiles, "resource", "nvidia_com_mig_${1}_${2}", "GPU_I_PROFILE", "(.+)[.](.+)");
  const mig = `avg by (node, resource) (${named}) / on (node) group_left () ${cardMemory}`;

  const gpus = capacity("(nvidia|amd)_com_gpu");
  const allocatable = `kube_node_status_allocatable{${CLUSTER}, ${ON_NODE}, resource=~"(nvidia|amd)_com_gpu"} > 0`;
  const whole = [
    `(${allocatable}) <= on (node) group_left () ${reportingCards}`,
    `kube_node_labels{${CLUSTER}, ${ON_NODE}, label_nvidia_com_gpu_replicas="1"}`,
  ];
  const even = `(${capacity()} unless ${capacity("nvidia_com_mig_.+")})`;
  const shares = `1 / clamp_min(round(${even} / on (node) group_left () ${knownCards}), 1)`;
  return `(${mig} or (${gpus} and on (node) (${whole.join(" or ")})) ^ 0 or ${shares} or ${gpus} ^ 0)`;
}

const inCards = (units: string) => `${units} * on (node, resource) group_left () ${cardsPerUnit()}`;

/** Where Slurm runs inside pods, Kubernetes' figures count. */
const outsideKubernetes = (series: string) => `(${series} unless on (node) ${capacity()})`;

/** One series for each of Slurm's nodes. */
export const slurmNodes = outsideKubernetes(`(${reportingCards} and on () (${signsOfSlurm}))`);
const slurmGpus = `(${knownCards} and ${slurmNodes})`;
const heldInSlurm = outsideKubernetes(`count by (node) (group by (node, gpu) (${slurmCards}))`);

/** It has a series for each node that offers GPUs. */
export const offeringNodes = `(${capacity()} or ${slurmNodes})`;
/** By node. */
export const offeredGpus = `(sum by (node) (${inCards(capacity())}) or ${slurmGpus})`;
export const offeredMemory = `${offeredGpus} * ${cardMemory}`;
/** By node and pod. */
export const podGpus = `sum by (node, namespace, pod) (${inCards(limits())})`;
/** The same, with what Slurm jobs hold on each node. */
export const allocatedGpus = `(${podGpus} or ${heldInSlurm})`;
export const memoryOf = (gpus: string) => `(${gpus} * on (node) group_left () ${cardMemory})`;

export const COMPUTE = "aliyun_com_gpu_core_percentage";

/** The first that fits a node is its mode. */
export function modes(): string {
  const shares = `(${cardsPerUnit()} < 1)`;
  const mode = (name: string, nodes: string) => relabel(`group by (node) (${nodes})`, "mode", name);
  const ack = (value: string) =>
    `kube_node_labels{${CLUSTER}, ${ON_NODE}, label_ack_node_gpu_schedule="${value}"}`;
  return [
    mode("Memory and compute shared", `${ack("core_mem")} or ${capacity(COMPUTE)}`),
    mode("Memory shared", `${ack("cgpu")} or ${capacity("aliyun_com_gpu_mem")}`),
    mode("MIG", onNodes(sources.MEMORY_USED, MIG)),
    mode("Time-sliced", shares),
    mode("Whole cards", capacity()),
    mode("Slurm", slurmNodes),
  ].join(" or on (node) ");
}

/** Dense FP8 TFLOPS, from NVIDIA's data sheets. A name comes before any that it starts with. */
const FP8_PEAKS = {
  "H100 PCIe": 1513,
  "H100 NVL": 1671,
  "H200 NVL": 1671,
  H100: 1979,
  H200: 1979,
  GH200: 1979,
  B200: 4500,
  GB200: 5000,
  L40S: 733,
  L40: 362,
  L4: 242,
};

export function fp8Flops(read: GpuSelector): string {
  const active = read(sources.TENSOR, { keep: ["modelName"], matchers: ['GPU_I_ID=""'] });
  const pattern = `(?:.* )?(${Object.keys(FP8_PEAKS).join("|")})(?:[ -].*)?`;
  const peaks = Object.entries(FP8_PEAKS).map(([card, peak]) => relabel(`vector(${peak}e12)`, "card", card));
  return `sum(${relabel(active, "card", "$1", "modelName", pattern)} * on (card) group_left () (${peaks.join(" or ")}))`;
}
