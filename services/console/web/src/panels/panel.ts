/**
 * Panels as data. The console draws these definitions, and `grafana.ts` exports the same ones. Queries use Grafana's
 * variables: `$cluster`, `$node`, `$gpu`, `$namespace`, `$pod` and `$slurm_job` are regular expressions.
 */

import type { Unit } from "../format";
import type { Spelling } from "./catalog";

/** Something that a cluster must send for a panel to have data. */
export interface MetricSource {
  /** Any one of them is enough. */
  metrics: string[];
  fix: string;
  /** AMD's exporter has nothing like it, so the fix is of no use there. */
  nvidiaOnly?: boolean;
}

export interface CataloguedSource extends MetricSource {
  /** The same names with their units and senders. */
  spellings: Spelling[];
}

interface BasePanel {
  title: string;
  about: string;
  /** In twelfths of the page. */
  width?: number;
  needs: MetricSource[];
  /** What it means when the metrics arrive and the panel is still empty. */
  none?: string;
  estimate?: boolean;
  /** The console leaves it out where the nodes are all the other scheduler's. */
  scheduler?: "kubernetes" | "slurm";
}

export interface StatPanel extends BasePanel {
  kind: "stat";
  query: string;
  unit?: Unit;
  /** The whole that the value is a part of. */
  of?: string;
  /** Shows this label in place of the value. */
  label?: string;
}

export interface ChartPanel extends BasePanel {
  kind: "chart";
  unit: Unit;
  /** A legend holds labels as `{{node}}`. */
  lines: { query: string; legend: string }[];
  /** The lines are peers: when there are many, only the median and those furthest from it are drawn. */
  ranked?: boolean;
}

export interface StateMapping<Value = number> {
  value: Value;
  text: string;
  tone: "good" | "warning" | "critical" | "unknown";
}

export interface StateTimelinePanel extends BasePanel {
  kind: "states";
  /** The state at one time. */
  query: string;
  /** The worst state in each step, so that a long range hides no short trouble. */
  perStep?: string;
  legend: string;
  states: StateMapping[];
}

export interface TablePanel extends BasePanel {
  kind: "table";
  /** One series for each row. */
  rows: string;
  /** The labels of `rows` to show, with their headings. */
  labels: Record<string, string>;
  /** Draws one of those labels as a state. Rows come in the order of these states. */
  status?: { label: string; states: StateMapping<string>[] };
  /** The labels that match a column's series to a row. */
  key: string[];
  columns: { title: string; query: string; unit: Unit }[];
}

/** Incidents are not metrics, so Grafana shows the log lines that match `logs` in their place. */
export interface IncidentsPanel extends BasePanel {
  kind: "incidents";
  logs: string;
}

/** Counted from incidents, since a card that falls off the bus never reports its Xid as a metric. */
export interface XidsPanel extends BasePanel {
  kind: "xids";
  inGrafana: TablePanel;
}

export type Panel = StatPanel | ChartPanel | StateTimelinePanel | TablePanel | IncidentsPanel | XidsPanel;

export interface Section {
  title: string;
  panels: Panel[];
}

export interface Dashboard {
  id: "cluster" | "node" | "gpu" | "pod" | "job" | "slurm-job";
  title: string;
  sections: Section[];
}

const WIDTHS = { stat: 2, chart: 6, states: 6, incidents: 6, table: 12, xids: 12 };

export const widthOf = (panel: Panel): number => panel.width ?? WIDTHS[panel.kind];

/** What a page is about. A list that is absent stands for all. */
export interface Scope {
  cluster?: string;
  nodes?: string[];
  gpu?: string;
  namespace?: string;
  pods?: string[];
  slurmJob?: string;
}

/** A regular expression for exactly these texts, escaped for a PromQL string. */
export function anyOf(texts: string[] | string | undefined): string {
  if (texts === undefined) return ".*";
  const literals = [texts].flat().map((text) => text.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&"));
  // No name is a lone slash, whereas the empty expression would match an absent label.
  return JSON.stringify(literals.join("|") || "/").slice(1, -1);
}

/** At how many steps, at most, a figure reads a range that it cannot take whole. */
export const FIGURE_STEPS = 1440;

export function interpolate(query: string, scope: Scope, rangeMs: number, stepMs: number): string {
  const values: Record<string, string> = {
    cluster: anyOf(scope.cluster),
    node: anyOf(scope.nodes),
    gpu: anyOf(scope.gpu),
    namespace: anyOf(scope.namespace),
    pod: anyOf(scope.pods),
    slurm_job: anyOf(scope.slurmJob),
    __range: `${Math.ceil(rangeMs / 1000)}s`,
    __interval: `${stepMs / 1000}s`,
  };
  return query.replace(/\$([a-z_]+)/g, (variable, name: string) => values[name] ?? variable);
}
