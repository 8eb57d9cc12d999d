/** The dashboards in Grafana's JSON model. */

import type { Unit } from "../format";
import { cluster } from "./dashboards/cluster";
import { job, owners, slurmJob } from "./dashboards/job";
import { gpu, node, pod } from "./dashboards/node";
import {
  type Dashboard,
  FIGURE_STEPS,
  type Panel,
  type StateMapping,
  type TablePanel,
  widthOf,
  type XidsPanel,
} from "./panel";
import {
  agentCards,
  CLUSTER,
  firstOf,
  GPU_RESOURCES,
  OF_POD,
  ofSlurmJobs,
  onNodes,
  slurmJobNodes,
  where,
  withPool,
} from "./selectors";
import * as sources from "./sources";

export const DASHBOARDS = [cluster, node, gpu, pod, job, slurmJob];

const PROMETHEUS = { type: "prometheus", uid: "fleetwatch-prometheus" };
const LOKI = { type: "loki", uid: "fleetwatch-loki" };
const COLOURS = { good: "green", warning: "orange", critical: "red", unknown: "text" };
const UNITS: Record<Unit, string> = {
  count: "none",
  percent: "percent",
  ratio: "percentunit",
  bytes: "bytes",
  bytes_per_second: "Bps",
  seconds: "s",
  celsius: "celsius",
  watts: "watt",
  flops: "flops",
};

/** One choice, any number of them, or all of them with no control. */
type Choice = "one" | "many" | "hidden";

function variable(name: string, choice: Choice, series: string, label = name) {
  const query = `query_result(group by (${label}) (${series}))`;
  return {
    name,
    type: "query",
    datasource: PROMETHEUS,
    query,
    regex: `/${label}="([^"]+)"/`,
    refresh: 2,
    sort: 1,
    multi: choice !== "one",
    includeAll: choice !== "one",
    hide: choice === "hidden" ? 2 : 0,
    current: choice === "one" ? {} : { text: "All", value: "$__all" },
  };
}

const unrestricted = (...names: string[]) =>
  names.map((name) => ({ name, type: "constant", query: ".*", hide: 2 }));

/** A variable's choices are those of the whole range, so that a job that has ended can be chosen. */
const seen = (selector: string) => `last_over_time(${selector}[$__range])`;

function variables({ id }: Dashboard) {
  const offering = seen(`kube_node_status_capacity{${CLUSTER}, resource=~"${GPU_RESOURCES}"}`);
  const nodes = `${offering} or ${seen(agentCards())}`;
  const holders = (matchers: string) =>
    seen(`kube_pod_container_resource_limits{${CLUSTER}, resource=~"${GPU_RESOURCES}"${matchers}}`);
  const clusters = variable("cluster", "one", nodes.replaceAll("$cluster", ".+"));
  const namespaces = variable("namespace", "one", holders(""));
  const inNamespace = holders(', namespace=~"$namespace"');
  const theirNodes = variable("node", "hidden", seen(`kube_pod_info{${CLUSTER}, ${OF_POD}}`));
  switch (id) {
    case "cluster": {
      const pooled = withPool(`group by (cluster, node) (${nodes})`);
      return [
        clusters,
        { ...variable("pool", "many", pooled), allValue: ".*" },
        variable("node", "hidden", where(pooled, ["pool", "$pool"])),
        ...unrestricted("gpu", "namespace", "pod", "slurm_job"),
      ];
    }
    case "node":
      return [
        clusters,
        variable("node", "one", nodes),
        ...unrestricted("gpu", "namespace", "pod", "slurm_job"),
      ];
    case "gpu": {
      const indexes = variable("gpu", "one", onNodes(sources.MEMORY_USED).replaceAll("$gpu", ".*"));
      return [clusters, variable("node", "one", nodes), indexes, ...unrestricted("namespace", "pod")];
    }
    case "pod":
      return [clusters, namespaces, variable("pod", "one", inNamespace), theirNodes, ...unrestricted("gpu")];
    case "job": {
      const named = firstOf(owners('namespace=~"$namespace"'), { workload: ["owner_name", "pod"] });
      const jobs = `last_over_time(${named}[$__range:1m])`;
      return [
        clusters,
        namespaces,
        variable("workload", "one", `${jobs} and on (namespace, pod) ${inNamespace}`),
        variable("pod", "hidden", where(jobs, ["workload", "$workload"])),
        theirNodes,
        ...unrestricted("gpu"),
      ];
    }
    case "slurm-job": {
      const ran = (series: string) => `last_over_time(${series.replace(/\$(node|gpu)/g, ".*")}[$__range:1m])`;
      const jobs = ofSlurmJobs(sources.MEMORY_USED, { keep: ["slurm_job_id"] }).replaceAll(
        "$slurm_job",
        ".*",
      );
      return [
        clusters,
        variable("slurm_job", "one", ran(jobs), "slurm_job_id"),
        variable("node", "hidden", ran(slurmJobNodes)),
        ...unrestricted("gpu"),
      ];
    }
  }
}

const refId = (index: number) => String.fromCharCode(65 + index);

const targets = (queries: { expr: string; legendFormat?: string; format?: string }[], instant: boolean) =>
  queries.map((query, index) => ({ refId: refId(index), ...query, instant, range: !instant }));

function mappings(states: StateMapping<number | string>[]) {
  const options = states.map(({ value, text, tone }) => [value, { text, color: COLOURS[tone] }] as const);
  return [{ type: "value", options: Object.fromEntries(options) }];
}

const override = (field: string | undefined, properties: Record<string, unknown>) => ({
  matcher: { id: "byName", options: field },
  properties: Object.entries(properties).map(([id, value]) => ({ id, value })),
});

/** Grafana merges the queries' rows on the labels that they share, and names their values after the queries. */
function table({ rows, labels, status, key, columns }: TablePanel) {
  const queries = [rows, ...columns.map(({ query }) => `(${query}) and on (${key.join(", ")}) (${rows})`)];
  const values = columns.map(({ title }, index) => [`Value #${refId(index + 1)}`, title] as const);
  const names = Object.fromEntries([...Object.entries(labels), ...values]);
  const order = Object.fromEntries(Object.keys(names).map((name, index) => [name, index]));
  const overrides = columns.map(({ title, unit }) => override(title, { unit: UNITS[unit] }));
  if (status) {
    const coloured = { mappings: mappings(status.states), "custom.cellOptions": { type: "color-text" } };
    overrides.push(override(labels[status.label], coloured));
  }
  return {
    type: "table",
    maxDataPoints: FIGURE_STEPS,
    targets: targets(
      queries.map((expr) => ({ expr, format: "table" })),
      true,
    ),
    transformations: [
      { id: "merge", options: {} },
      { id: "filterFieldsByName", options: { include: { names: Object.keys(names) } } },
      { id: "organize", options: { renameByName: names, indexByName: order } },
    ],
    defaults: { noValue: "-" },
    overrides,
  };
}

function body(panel: Exclude<Panel, XidsPanel>): {
  type: string;
  defaults?: object;
  overrides?: object[];
  [more: string]: unknown;
} {
  switch (panel.kind) {
    case "stat": {
      const value = { expr: panel.query, legendFormat: panel.label ? `{{${panel.label}}}` : "Now" };
      const textMode = panel.label ? "name" : panel.of ? "value_and_name" : "value";
      return {
        type: "stat",
        maxDataPoints: FIGURE_STEPS,
        targets: targets(panel.of ? [value, { expr: panel.of, legendFormat: "Of" }] : [value], true),
        options: {
          textMode,
          colorMode: "none",
          graphMode: "none",
          reduceOptions: { calcs: ["lastNotNull"] },
        },
        defaults: { unit: UNITS[panel.unit ?? "count"] },
      };
    }
    case "chart": {
      const ranking = {
        displayMode: "table",
        calcs: ["min", "mean", "max"],
        sortBy: "Mean",
        sortDesc: false,
      };
      const queries = panel.lines.map(({ query, legend }) => ({ expr: query, legendFormat: legend }));
      return {
        type: "timeseries",
        targets: targets(queries, false),
        options: { legend: { showLegend: true, placement: "bottom", ...(panel.ranked && ranking) } },
        defaults: { unit: UNITS[panel.unit] },
      };
    }
    case "states":
      return {
        type: "state-timeline",
        targets: targets([{ expr: panel.perStep ?? panel.query, legendFormat: panel.legend }], false),
        defaults: { mappings: mappings(panel.states) },
      };
    case "table":
      return table(panel);
    case "incidents":
      return {
        type: "logs",
        datasource: LOKI,
        description:
          "What the GPU and fabric drivers logged on its nodes. The incidents are in fleetwatch's console.",
        targets: [{ refId: "A", expr: panel.logs }],
        options: { showTime: true, wrapLogMessage: true },
      };
  }
}

function exported(defined: Panel) {
  const panel = defined.kind === "xids" ? defined.inGrafana : defined;
  const { defaults, overrides = [], ...rest } = body(panel);
  const needs = panel.needs.map(({ metrics, fix }) => `Needs ${metrics[0] ?? ""}. ${fix}`);
  return {
    title: panel.estimate ? `${panel.title} (estimate)` : panel.title,
    description: [panel.about, ...needs].join("\n\n"),
    datasource: PROMETHEUS,
    interval: "30s",
    fieldConfig: { defaults, overrides },
    ...rest,
  };
}

function laidOut({ sections }: Dashboard): object[] {
  const panels: object[] = [];
  let [x, y, bottom] = [0, 0, 0];
  const place = (panel: object, w: number, h: number) => {
    if (x + w > 24) [x, y] = [0, bottom];
    panels.push({ id: panels.length + 1, ...panel, gridPos: { x, y, w, h } });
    [x, bottom] = [x + w, Math.max(bottom, y + h)];
  };
  for (const { title, panels } of sections) {
    place({ type: "row", title, collapsed: false }, 24, 1);
    for (const panel of panels) place(exported(panel), 2 * widthOf(panel), panel.kind === "stat" ? 4 : 9);
  }
  return panels;
}

/** The contents of deploy/grafana/dashboards, by file name. */
export function grafanaFiles(): [string, string][] {
  return DASHBOARDS.map((dashboard) => {
    const model = {
      uid: `fleetwatch-${dashboard.id}`,
      title: dashboard.title,
      description: "Written by `npm run grafana` from the console's panel definitions.",
      tags: ["fleetwatch"],
      schemaVersion: 39,
      graphTooltip: 1,
      time: { from: "now-1h", to: "now" },
      links: [{ type: "dashboards", tags: ["fleetwatch"], keepTime: true }],
      templating: { list: variables(dashboard) },
      panels: laidOut(dashboard),
    };
    return [`${dashboard.id}.json`, `${JSON.stringify(model, null, 1)}\n`];
  });
}
