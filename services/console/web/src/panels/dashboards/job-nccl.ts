/** A job's collectives, which the agent reads from NCCL's Inspector plugin. */

import type { CataloguedSource, Section } from "../panel";
import { fromAgent } from "../selectors";
import * as sources from "../sources";

const GROUP = "collective, communicator";
const none = "Its ranks finished no collective then, or it does not load NCCL's Inspector plugin.";

const byGroup = (aggregate: string, series: string) => `${aggregate} by (${GROUP}) (${series})`;

/** `ofJob` matches the job's series. */
export function collectives(ofJob: string): Section {
  const byRank = (source: CataloguedSource) =>
    `max by (node, gpu, pod, rank, ${GROUP}) (${fromAgent(source, ofJob)})`;
  const [bandwidth, time] = [byRank(sources.NCCL_BANDWIDTH), byRank(sources.NCCL_TIME)];
  return {
    title: "NCCL",
    panels: [
      {
        kind: "chart",
        title: "NCCL Bus Bandwidth",
        about: "The mean over its ranks, for each kind of collective. Compare it with the links' speed.",
        width: 4,
        unit: "bytes_per_second",
        lines: [{ query: `avg by (collective) (${bandwidth})`, legend: "{{collective}}" }],
        needs: [sources.NCCL_BANDWIDTH],
        none,
      },
      {
        kind: "chart",
        title: "NCCL Collective Time",
        about:
          "How long one collective takes, as the mean over its ranks. It includes the wait for a late rank.",
        width: 4,
        unit: "seconds",
        lines: [{ query: `avg by (collective) (${time})`, legend: "{{collective}}" }],
        needs: [sources.NCCL_TIME],
        none,
      },
      {
        kind: "chart",
        title: "NCCL Time by Rank",
        about:
          "A collective ends for all ranks at once, so the rank that comes last spends the least time in it.",
        width: 4,
        unit: "seconds",
        ranked: true,
        lines: [
          { query: `avg by (node, gpu, rank) (${time})`, legend: "Rank {{rank}}, {{node}} GPU {{gpu}}" },
        ],
        needs: [sources.NCCL_TIME],
        none,
      },
      {
        kind: "table",
        title: "NCCL Collectives",
        about:
          "Each kind of collective in each communicator. The least and greatest times are among its ranks.",
        rows: byGroup("group", time),
        labels: { collective: "Collective", communicator: "Communicator" },
        key: GROUP.split(", "),
        columns: [
          { title: "Ranks", query: byGroup("count", time), unit: "count" },
          { title: "Bus bandwidth", query: byGroup("avg", bandwidth), unit: "bytes_per_second" },
          ...["min", "avg", "max"].map((aggregate) => ({
            title: `Time ${aggregate}`,
            query: byGroup(aggregate, time),
            unit: "seconds" as const,
          })),
        ],
        // A job that hangs stops sending it, which is no reason to install anything.
        needs: [],
        none,
      },
    ],
  };
}
