import type { Labels } from "../api/datasources";
import { SLURM_NAMESPACE } from "../api/jobs";
import { valueOf } from "../api/prometheus";
import { byName, quantity } from "../format";
import type { Scope, TablePanel } from "../panels/panel";
import { Link } from "../router/Link";
import { links } from "../router/links";
import { Badge } from "../ui/Badge";
import { QueryBoundary } from "../ui/QueryBoundary";
import { type Column, Table } from "../ui/Table";
import { NoData } from "./NoData";
import { usePanelQueries } from "./usePanelQueries";
import type { PanelProps } from "./view";

function pageOf(label: string, row: Labels, scope: Scope): string | undefined {
  const [{ cluster }, { node, gpu, namespace, pod, slurm_job_id }] = [scope, row];
  if (!cluster) return undefined;
  if (label === "node" && node) return links.node(cluster, node);
  if (label === "gpu" && node && gpu) return links.gpu(cluster, node, gpu);
  if (label === "pod" && namespace && pod) return links.pod(cluster, namespace, pod);
  if (label === "slurm_job_id" && slurm_job_id) return links.job(cluster, SLURM_NAMESPACE, slurm_job_id);
  return undefined;
}

export function TableView({ panel, view, visible }: PanelProps<TablePanel>) {
  const results = usePanelQueries(
    [panel.rows, ...panel.columns.map(({ query }) => query)],
    "instant",
    view,
    visible,
  );
  const keyOf = (labels: Labels) => panel.key.map((label) => labels[label]).join("/");
  const { label: statusLabel = "", states = [] } = panel.status ?? {};
  const stateOf = (row: Labels) => states.find(({ value }) => value === row[statusLabel]);
  const urgency = (row: Labels) => {
    const state = stateOf(row);
    return state ? states.indexOf(state) : states.length;
  };
  const inOrder = (a: Labels, b: Labels) => urgency(a) - urgency(b) || byName(keyOf(a), keyOf(b));
  const named = Object.entries(panel.labels).map(([label, title], index): Column<Labels> => ({
    title,
    minor: index > 0 && !["gpu", "pod", statusLabel].includes(label),
    value: (row) => row[label],
    cell: (row) => {
      const state = label === statusLabel && stateOf(row);
      if (state) return <Badge tone={state.tone}>{state.text}</Badge>;
      const [page, text] = [pageOf(label, row, view.scope), row[label] ?? "-"];
      return page ? <Link to={page}>{label === "gpu" ? `GPU ${text}` : text}</Link> : text;
    },
  }));
  return (
    <QueryBoundary query={results}>
      {([series = [], ...values]) => {
        const measured = panel.columns.map(({ title, unit }, index): Column<Labels> => {
          const byKey = new Map(values[index]?.map((each) => [keyOf(each.labels), valueOf(each)]));
          const value = (row: Labels) => byKey.get(keyOf(row));
          return { title, numeric: true, value, cell: (row) => quantity(value(row), unit) };
        });
        return (
          <Table
            label={panel.title}
            rows={series.map(({ labels }) => labels).sort(inOrder)}
            rowKey={(row) => JSON.stringify(row)}
            columns={[...named, ...measured]}
            limit={16}
            csv={panel.title.toLowerCase().replaceAll(" ", "-")}
            empty={<NoData panel={panel} view={view} />}
          />
        );
      }}
    </QueryBoundary>
  );
}
