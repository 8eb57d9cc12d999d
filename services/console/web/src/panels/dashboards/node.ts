/** A node, one of its cards, and a pod. */

import * as gpuQueries from "../gpuQueries";
import type { CataloguedSource, Dashboard, Panel } from "../panel";
import { type GpuSelector, limits, MIB, ofPods, onNodes, perCard, where } from "../selectors";
import * as sources from "../sources";
import { DRIVER_LABELS } from "../uncatalogued";
import { outsideAllocation, processDetails } from "./processes";
import * as shared from "./shared";

const perGpu: typeof shared.perGpu = (panel) => shared.perGpu({ width: 4, ...panel }, "GPU {{gpu}}");

export const gpuCharts = (read: GpuSelector): Panel[] => [
  perGpu({
    title: "GPU Utilization",
    about:
      "The share of time in which a kernel ran. Under MIG, the instances' activity weighted by their memory.",
    unit: "percent",
    query: gpuQueries.utilisation(read),
    needs: sources.UTILISATION,
  }),
  perGpu({
    title: "Memory Copy Utilization",
    about: "The share of time in which memory was read or written.",
    unit: "percent",
    query: gpuQueries.memoryCopy(read),
    needs: sources.MEMORY_COPY,
  }),
  perGpu({
    title: "Memory Used",
    about: "What each card reports as in use.",
    unit: "bytes",
    query: gpuQueries.memoryUsed(read),
    needs: sources.MEMORY_USED,
  }),
  perGpu({
    title: "Power",
    about: "A truer sign of work than utilisation: a GPU that only waits draws little.",
    unit: "watts",
    width: 6,
    query: gpuQueries.power(read),
    needs: sources.POWER,
  }),
  perGpu({
    title: "Temperature",
    about: "The core's temperature.",
    unit: "celsius",
    width: 6,
    query: gpuQueries.temperature(read),
    needs: sources.TEMPERATURE,
  }),
];

const bar1 = (title: string, needs: CataloguedSource) =>
  perGpu({
    title,
    about: "BAR1 maps a card's memory for the CPU and for other devices.",
    unit: "bytes",
    width: 6,
    query: `sum by (node, gpu) (${onNodes(needs)}) * ${MIB}`,
    needs,
  });

const bar1Charts = [bar1("BAR1 Used", sources.BAR1_USED), bar1("BAR1 Total", sources.BAR1_TOTAL)];

const spread = (name: string, source: CataloguedSource, reading: string) =>
  Object.entries(gpuQueries.spread(source, reading)).map(([statistic, query]) => ({
    title: `${name} ${statistic}`,
    query,
    unit: "percent" as const,
  }));

const memoryDetails: Panel = {
  kind: "table",
  title: "GPU Memory Details",
  about: "Total is used, free and reserved memory together.",
  rows: gpuQueries.identities(onNodes),
  labels: { gpu: "GPU", uuid: "UUID", model: "Model" },
  key: ["node", "gpu"],
  columns: [
    { title: "Used", query: gpuQueries.memoryUsed(onNodes), unit: "bytes" },
    { title: "Total", query: gpuQueries.memory(onNodes), unit: "bytes" },
    {
      title: "Share used",
      query: `${gpuQueries.memoryUsed(onNodes)} / ${gpuQueries.memory(onNodes)}`,
      unit: "ratio",
    },
  ],
  needs: [sources.MEMORY_USED],
};

const utilisationDetails: Panel = {
  kind: "table",
  title: "Utilization over the Range",
  about:
    "The least, mean and greatest of each card's samples. Under MIG, and for the mean of a time-sliced card, the range is read at up to 1,440 even steps.",
  rows: perCard("count", sources.MEMORY_USED),
  labels: { gpu: "GPU" },
  key: ["node", "gpu"],
  columns: [
    ...spread("GPU", sources.UTILISATION, gpuQueries.utilisation(onNodes)),
    ...spread("Copy", sources.MEMORY_COPY, gpuQueries.memoryCopy(onNodes)),
  ],
  needs: [sources.UTILISATION],
};

export const node: Dashboard = {
  id: "node",
  title: "GPU node",
  sections: [
    {
      title: "Summary",
      panels: [
        {
          kind: "stat",
          title: "GPU Mode",
          about: "How jobs get this node's cards.",
          width: 3,
          query: gpuQueries.modes(),
          label: "mode",
          needs: [sources.OFFERED],
          none: "This node offers no GPU resource.",
        },
        {
          kind: "stat",
          title: "NVIDIA Driver Version",
          about: "As the GPU exporter or the agent reports it. On AMD nodes, AMD's driver.",
          width: 3,
          query: `group by (driver) (${where(gpuQueries.identities(onNodes), ["driver", ".+"])})`,
          label: "driver",
          needs: [sources.MEMORY_USED],
          none: `Add the line "${DRIVER_LABELS[0]}, label," to dcgm-exporter's counters file.`,
        },
        {
          kind: "stat",
          title: "Allocated Computing Power",
          about: "The aliyun.com/gpu-core.percentage that pods hold. Each card offers 100%.",
          width: 3,
          query: `sum(${limits(gpuQueries.COMPUTE)}) or 0 * sum(${gpuQueries.capacity(gpuQueries.COMPUTE)})`,
          of: `sum(${gpuQueries.capacity(gpuQueries.COMPUTE)})`,
          unit: "percent",
          needs: [sources.CAPACITY],
          none: "This node does not share compute.",
          scheduler: "kubernetes",
        },
        ...[
          outsideAllocation,
          shared.allocatedGpus,
          shared.allocatedMemory,
          shared.usedMemory,
          shared.meanUtilisation("Node GPU Utilization"),
        ].map((panel) => ({ ...panel, width: 3 })),
      ],
    },
    { title: "Cards", panels: [...gpuCharts(onNodes), ...bar1Charts] },
    {
      title: "Details",
      panels: [memoryDetails, utilisationDetails, shared.podDetails, shared.slurmJobDetails, processDetails],
    },
  ],
};

export const gpu: Dashboard = {
  id: "gpu",
  title: "GPU",
  sections: [
    { title: "Card", panels: [...gpuCharts(onNodes), ...bar1Charts] },
    { title: "Details", panels: [memoryDetails, utilisationDetails, processDetails] },
  ],
};

export const pod: Dashboard = {
  id: "pod",
  title: "GPU pod",
  sections: [
    { title: "Summary", panels: [shared.podDetails, processDetails] },
    { title: "Its cards", panels: gpuCharts(ofPods) },
  ],
};
