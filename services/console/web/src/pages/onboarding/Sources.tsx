import type { ClusterStatus, CoverageCheck } from "../../api/types";
import { capitalize } from "../../format";
import { Badge } from "../../ui/Badge";
import { Stat } from "../../ui/Card";

const TITLES = {
  gpu_metrics: "GPU metrics",
  node_metrics: "Node metrics",
  kernel_lines: "Kernel lines",
  kubernetes_state: "Kubernetes state",
  events: "Node events",
};

const BADGES = {
  covered: <Badge tone="good">Arriving</Badge>,
  partial: <Badge tone="warning">Partly</Badge>,
  stale: <Badge tone="critical">Stopped</Badge>,
  missing: <Badge tone="unknown">Waiting</Badge>,
};

function nodesOf({ id, covered, expected, missing_nodes }: CoverageCheck): string | undefined {
  if (id === "node_events" || expected === 0) return undefined;
  const count = `From ${covered} of ${expected} nodes`;
  if (covered === 0 || covered === expected) return count;
  const more = covered + missing_nodes.length < expected ? " and more" : "";
  return `${count}. Not from ${missing_nodes.join(", ")}${more}`;
}

/** Whether each source that faults are found in arrives from every GPU node, and whether a fault would then page. */
export function Sources({ status: { coverage, why_not_paged } }: { status: ClusterStatus }) {
  const sources = coverage.checks.flatMap((check) =>
    check.source ? [{ check, title: TITLES[check.source] }] : [],
  );
  const lacking = sources.filter(({ check }) => check.state !== "covered").map(({ title }) => title);
  const problems = [
    ...(lacking.length > 0 ? [`Not complete: ${lacking.join(", ")}.`] : []),
    ...(why_not_paged ? [`${capitalize(why_not_paged)}.`] : []),
  ];
  return (
    <div className="stack card-body">
      <div className="stats">
        {sources.map(({ check, title }) => (
          <Stat key={check.id} title={title} note={nodesOf(check)}>
            {BADGES[check.state]}
          </Stat>
        ))}
      </div>
      <p role="group" aria-label="Would a fault page">
        {problems.length === 0 ? (
          <Badge tone="good">A fault on any GPU node would page</Badge>
        ) : (
          <>
            <Badge tone="warning">A fault may not page</Badge> {problems.join(" ")}
          </>
        )}
      </p>
    </div>
  );
}
