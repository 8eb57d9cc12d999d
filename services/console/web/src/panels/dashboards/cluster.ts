import * as gpuQueries from "../gpuQueries";
import type { Dashboard } from "../panel";
import { agentCards, ON_NODE, onNodes } from "../selectors";
import * as sources from "../sources";
import * as shared from "./shared";

export const cluster: Dashboard = {
  id: "cluster",
  title: "GPU cluster",
  sections: [
    {
      title: "Summary",
      panels: [
        {
          kind: "stat",
          title: "Total GPU Nodes",
          about: "The nodes that offer GPUs to Kubernetes or Slurm, or whose agent reports a card.",
          query: `count(group by (node) (${gpuQueries.offeringNodes} or ${agentCards(ON_NODE)}))`,
          needs: [sources.OFFERED],
          none: "No node offers a GPU resource. Is the device plugin running?",
        },
        shared.allocatedGpus,
        shared.allocatedMemory,
        shared.usedMemory,
        shared.meanUtilisation("Average GPU Utilization"),
        {
          kind: "stat",
          title: "Memory Copy Utilization",
          about: "The share of time in which memory was read or written, as the mean over all cards.",
          query: `avg(${gpuQueries.memoryCopy(onNodes)})`,
          unit: "percent",
          needs: [sources.MEMORY_COPY],
        },
      ],
    },
    {
      title: "Allocated and used",
      panels: [
        {
          kind: "chart",
          title: "GPUs over Time",
          about: "Busy is the sum of the cards' utilisation. The gap up to allocated is held but idle.",
          unit: "count",
          lines: [
            { query: `sum(${gpuQueries.allocatedGpus})`, legend: "Allocated" },
            { query: `sum(${gpuQueries.utilisation(onNodes)}) / 100`, legend: "Busy" },
          ],
          needs: [sources.UTILISATION],
        },
        {
          kind: "chart",
          title: "Utilization by Node",
          about: "The mean over each node's cards.",
          unit: "percent",
          ranked: true,
          lines: [{ query: `avg by (node) (${gpuQueries.utilisation(onNodes)})`, legend: "{{node}}" }],
          needs: [sources.UTILISATION],
        },
      ],
    },
    {
      title: "Details",
      panels: [
        shared.podDetails,
        shared.slurmJobDetails,
        shared.xids,
        {
          kind: "table",
          title: "GPU Node Details",
          about: "Every card that reports.",
          rows: gpuQueries.identities(onNodes),
          labels: { node: "Node", gpu: "GPU", model: "Model" },
          key: ["node", "gpu"],
          columns: [
            { title: "Utilization", query: gpuQueries.utilisation(onNodes), unit: "percent" },
            { title: "Memory copy", query: gpuQueries.memoryCopy(onNodes), unit: "percent" },
            { title: "Used memory", query: gpuQueries.memoryUsed(onNodes), unit: "bytes" },
            { title: "Power", query: gpuQueries.power(onNodes), unit: "watts" },
            { title: "Temperature", query: gpuQueries.temperature(onNodes), unit: "celsius" },
          ],
          needs: [sources.MEMORY_USED],
        },
      ],
    },
  ],
};
