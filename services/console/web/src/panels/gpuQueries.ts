/** What cards measure, and how much of them pods and Slurm jobs hold. Memory is in bytes. */

import {
  CLUSTER,
  firstOf,
  GPU_RESOURCES,
  type GpuSelector,
  limits,
  MIB,
  ofSlurmJobs,
  ON_NODE,
  onNodes,
  PART,
  relabel,
  select,
  signsOfSlurm,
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

/**
 * The part of a card that one unit of each resource is, by node:
 *
 * - A MIG profile is its instance's share of the card's memory.
 * - Any other resource is spread evenly over the cards: 1 unit each for whole cards, 4 for four time slices, 31 for
 *   `aliyun.com/gpu-mem` on 31.7 GiB. A card that has failed leaves both the exporter and what is allocatable.
 * - Without an exporter, a GPU is taken to be a whole card.
 */
function cardsPerUnit(): string {
  const profiles = partMemory(onNodes, ["GPU_I_PROFILE"], MIG.matchers);
  const named = relabel(profiles, "resource", "nvidia_com_mig_${1}_${2}", "GPU_I_PROFILE", "(.+)[.](.+)");
  const mig = `avg by (node, resource) (${named}) / on (node) group_left () ${cardMemory}`;

  const even = `${CLUSTER}, ${ON_NODE}, resource=~"${GPU_RESOURCES}", resource!~"nvidia_com_mig_.+"`;
  const units = `min by (node, resource) ({__name__=~"kube_node_status_(capacity|allocatable)", ${even}} > 0)`;
  const cards = `count by (node) (${memoryUsed(onNodes)})`;
  const spread = `1 / clamp_min(round(${units} / on (node) group_left () ${cards}), 1)`;
  return `(${mig} or ${spread} or ${capacity("(nvidia|amd)_com_gpu")} ^ 0)`;
}

const inCards = (units: string) => `${units} * on (node, resource) group_left () ${cardsPerUnit()}`;

/** Where Slurm runs inside pods, Kubernetes' figures count. */
const outsideKubernetes = (series: string) => `(${series} unless on (node) ${capacity()})`;

/** The cards of each of Slurm's nodes. */
export const slurmGpus = outsideKubernetes(
  `(count by (node) (${memoryUsed(onNodes)}) and on () (${signsOfSlurm}))`,
);
const heldInSlurm = outsideKubernetes(`count by (node) (${memoryUsed(ofSlurmJobs)})`);

/** It has a series for each node that offers GPUs. */
export const offeringNodes = `(${capacity()} or ${slurmGpus})`;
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
    mode("Slurm", slurmGpus),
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
