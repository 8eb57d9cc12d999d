import type { Labels } from "../api/datasources";
import type { TimeSpan } from "../api/prometheus";
import type { Resource } from "../api/resource";
import type { Annotation } from "../chart/plot";
import type { Scope } from "../panels/panel";

/** What every panel of a page is drawn for. */
export interface DashboardView {
  scope: Scope;
  span: TimeSpan;
  /** When figures are read, if not at the end of the span. */
  at?: number;
  /** The end of the range, where the span was cut short. */
  rangeEnd?: number;
  annotations?: Annotation[];
  /** The node whose logs a drag opens when no line stands out. */
  suspect?: string | null;
}

export interface PanelProps<P> {
  panel: P;
  view: DashboardView;
  /** Only panels on or near the screen run their queries. */
  visible: boolean;
}

export const legendOf = (legend: string, labels: Labels): string =>
  legend.replace(/\{\{(\w+)\}\}/g, (_, label: string) => labels[label] ?? "");

export const defaultResource = ({ scope: { cluster, nodes }, suspect }: DashboardView): Resource => ({
  cluster,
  node: nodes?.length === 1 ? nodes[0] : suspect,
});
