import { useGet } from "../../api/query";
import type { NodeDetail } from "../../api/types";
import { componentName } from "../../fleet/components";
import { ago } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { Badge } from "../../ui/Badge";
import { Card, DescriptionList } from "../../ui/Card";

export function NodeVersions({ node: { cluster, name, versions, agent_seen_at } }: { node: NodeDetail }) {
  const pools = useGet("/api/versions", { query: { cluster } }).data?.items ?? [];
  const differences = pools.filter(({ differing }) => differing.some(({ node }) => node === name));
  const actions = (
    <>
      <Badge>{agent_seen_at ? `Agent last heard ${ago(agent_seen_at)}` : "No agent"}</Badge>
      <Link to={links.versions(cluster)}>Compare</Link>
    </>
  );
  return (
    <Card title="Versions" actions={actions}>
      <DescriptionList
        items={[...Map.groupBy(versions, componentName)].map(([component, own]) => {
          const usual = differences.find((pool) => componentName(pool) === component)?.usual;
          return [
            component,
            <>
              {own.map(({ version }) => version).join(", ")}{" "}
              {usual && (
                <>
                  <Badge tone="warning">Differs</Badge> <span className="muted">from its pool's {usual}</span>
                </>
              )}
            </>,
          ];
        })}
      />
      {versions.length === 0 && <p className="muted">It has reported no version.</p>}
    </Card>
  );
}
