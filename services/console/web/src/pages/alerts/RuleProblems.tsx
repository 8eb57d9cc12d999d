import type { RuleProblem } from "../../api/types";
import { plural } from "../../format";
import { Badge } from "../../ui/Badge";

const NAMED_CLUSTERS = 3;

export const clusterSummary = (clusters: string[]): string =>
  clusters.length > NAMED_CLUSTERS ? plural(clusters.length, "cluster") : clusters.join(", ");

/** One line for each cause, however many clusters have it. */
export function RuleProblems({ troubles, named }: { troubles: RuleProblem[]; named?: boolean }) {
  const cause = ({ rule, error, missing_metrics }: RuleProblem) =>
    `${named ? `${rule}: ` : ""}${error ?? `${missing_metrics.join(", ")} is not arriving`}`;
  return [...Map.groupBy(troubles, cause)].map(([why, alike]) => {
    const clusters = alike.map(({ cluster }) => cluster);
    return (
      <p key={why} title={clusters.join(", ")}>
        {alike[0]?.error ? (
          <Badge tone="critical">Fails</Badge>
        ) : (
          <Badge tone="warning">Can never match</Badge>
        )}{" "}
        {why} <span className="muted">in {clusterSummary(clusters)}</span>
      </p>
    );
  });
}
