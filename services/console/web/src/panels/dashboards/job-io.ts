/** The fabric and storage of a job's nodes, from node-exporter. The agent also gives the fabric. */

import type { MetricSource, Panel, Section } from "../panel";
import { hostChange, portRate } from "../selectors";
import * as sources from "../sources";

/** Partitions and mapped devices would count their disks' bytes again. */
const WHOLE_DISKS = 'device=~"nvme[0-9]+n[0-9]+|(s|v|xv)d[a-z]+"';
const ACTIVE_BYTES_PER_SECOND = 10_000;

type Counters = Record<string, [metric: string, ...matchers: string[]]>;

const DISK = {
  Read: ["node_disk_read_bytes_total", WHOLE_DISKS],
  Written: ["node_disk_written_bytes_total", WHOLE_DISKS],
} satisfies Counters;
const NFS = {
  Read: ["node_mountstats_nfs_total_read_bytes_total"],
  Written: ["node_mountstats_nfs_total_write_bytes_total"],
} satisfies Counters;

/** Where a job runs. */
export interface JobNodes {
  /** It has a series for each node, at the times that the job runs there. */
  nodes: string;
  needs: MetricSource[];
}

const lines = (
  { nodes }: JobNodes,
  counters: Counters,
  aggregate: "sum" | "avg",
  change: "rate" | "increase",
) =>
  Object.entries(counters).map(([legend, counter]) => ({
    legend,
    query: `${aggregate}(sum by (node) (${hostChange(nodes, change, ...counter)}))`,
  }));

function traffic(job: JobNodes, name: string, counters: Counters, source: MetricSource): Panel[] {
  const common = { kind: "chart" as const, width: 4, needs: [source, sources.UNAME, ...job.needs] };
  return [
    {
      ...common,
      title: `${name} Avg Bytes`,
      about: "The bytes moved in two minutes, as the mean over its nodes.",
      unit: "bytes",
      lines: lines(job, counters, "avg", "increase"),
    },
    {
      ...common,
      title: `${name} Total Bytes`,
      about: "The bytes that all its nodes moved in two minutes.",
      unit: "bytes",
      lines: lines(job, counters, "sum", "increase"),
    },
    {
      ...common,
      title: `${name} Total Rate`,
      about: "The rate of all its nodes, over two minutes.",
      unit: "bytes_per_second",
      lines: lines(job, counters, "sum", "rate"),
    },
  ];
}

function nfsTime(job: JobNodes, title: string, about: string, time: "request" | "response"): Panel {
  const total = (counter: string) =>
    `sum by (operation) (${hostChange(job.nodes, "rate", `node_mountstats_nfs_operations_${counter}_total`)})`;
  return {
    kind: "chart",
    title,
    about,
    unit: "seconds",
    lines: [
      { query: `${total(`${time}_time_seconds`)} / (${total("requests")} > 0)`, legend: "{{operation}}" },
    ],
    needs: [sources.NFS_OPERATIONS, sources.UNAME, ...job.needs],
    none: "Its nodes made no NFS request in this range.",
  };
}

const nfsPerActiveNode = (job: JobNodes, title: string, direction: keyof typeof NFS): Panel => ({
  kind: "chart",
  title,
  about: "The mean rate over two minutes, among the nodes above 10 kB/s.",
  width: 4,
  unit: "bytes_per_second",
  lines: [
    {
      query: `avg(sum by (node) (${hostChange(job.nodes, "rate", ...NFS[direction])}) > ${ACTIVE_BYTES_PER_SECOND})`,
      legend: direction,
    },
  ],
  needs: [sources.NFS_BYTES, sources.UNAME, ...job.needs],
  none: "No node was above 10 kB/s in this range.",
});

export const fabricAndStorage = (job: JobNodes): Section[] => [
  {
    title: "Fabric and local disks",
    panels: [
      {
        kind: "chart",
        title: "InfiniBand Aggregate Bandwidth",
        about: "All ports of all its nodes. It falls when collectives stop.",
        unit: "bytes_per_second",
        lines: [
          { query: `sum(${portRate(job.nodes, sources.PORT_RECEIVED)})`, legend: "Received" },
          { query: `sum(${portRate(job.nodes, sources.PORT_SENT)})`, legend: "Transmitted" },
        ],
        needs: [sources.PORT_RECEIVED, sources.NODE_NAME, ...job.needs],
      },
      {
        kind: "chart",
        title: "Local Max Disk I/O Utilization",
        about: "The share of time in which each node's busiest disk had work.",
        unit: "ratio",
        ranked: true,
        lines: [
          {
            query: `max by (node) (${hostChange(job.nodes, "rate", "node_disk_io_time_seconds_total", WHOLE_DISKS)})`,
            legend: "{{node}}",
          },
        ],
        needs: [sources.DISK, sources.UNAME, ...job.needs],
      },
      ...traffic(job, "Local", DISK, sources.DISK),
    ],
  },
  {
    title: "NFS",
    panels: [
      ...traffic(job, "NFS", NFS, sources.NFS_BYTES),
      nfsTime(job, "NFS Average Request Time", "From queueing a request to its answer.", "request"),
      nfsTime(job, "NFS Average Response Time", "From sending a request to its answer.", "response"),
      nfsPerActiveNode(job, "NFS Avg Write Rate Per Active Node", "Written"),
      nfsPerActiveNode(job, "NFS Avg Read Rate Per Active Node", "Read"),
      {
        kind: "chart",
        title: "NFS Nodes with Retransmissions",
        about: "The nodes that had to send a request again within two minutes.",
        width: 4,
        unit: "count",
        lines: [
          {
            query: `sum(sum by (node) (${hostChange(job.nodes, "increase", "node_nfs_rpc_retransmissions_total")}) > bool 0)`,
            legend: "Nodes",
          },
        ],
        needs: [sources.NFS_RPC, sources.UNAME, ...job.needs],
      },
    ],
  },
];
