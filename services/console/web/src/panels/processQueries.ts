/**
 * What runs on the cards. Here the agent comes before the exporters, since only it sees processes outside pods and
 * knows whether they were allocated. Memory is in bytes.
 */

import type { CataloguedSource } from "./panel";
import { byPod, exportedByPod, fromAgent, MIB, OF_POD, PART, POD, relabel } from "./selectors";
import * as sources from "./sources";

/** The agent adds up the processes that have these in common. */
export const PROCESS = `${POD}, gpu, process, container, slurm_job_id, allocation`;

const ofAgent = (source: CataloguedSource, ...matchers: string[]) =>
  `max by (${PROCESS}) (${fromAgent(source, 'gpu=~"$gpu"', OF_POD, ...matchers)})`;

const alibabas = relabel(exportedByPod(sources.PROCESS_MEMORY), "process", "$1", "ProcessName", "(.+)");

/** Alibaba's processes, or else the cards that each pod holds. */
const ofExporters = (matchers: string[]) =>
  `(max by (${PART}, namespace, pod, process, ProcessId) (${alibabas}) or on (namespace, pod) ${byPod(sources.MEMORY_USED, { matchers })})`;

// Each pod on a time slice is given the whole card's figure, which says nothing about that pod.
const exportedMemory = ofExporters(['vgpu=""']);
const agentMemory = ofAgent(sources.PROCESS_MEMORY);

export const count = ofAgent(sources.PROCESS_COUNT);
export const utilisation = ofAgent(sources.PROCESS_UTILISATION);
/** A driver may give no memory for a process, so the rows come from the count too. */
export const all = `group by (${PROCESS}) (${agentMemory} or ${count} or on (node, gpu) ${ofExporters([])})`;
export const memory = `sum by (${PROCESS}) (${agentMemory} or on (node, gpu) ${exportedMemory}) * ${MIB}`;
export const podMemory = `sum by (${POD}) (${agentMemory} or on (namespace, pod) ${exportedMemory}) * ${MIB}`;
export const outsideAllocation = ofAgent(sources.PROCESS_COUNT, 'allocation=~"unallocated|exceeded"');
