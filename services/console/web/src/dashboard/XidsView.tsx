import { useGet } from "../api/query";
import type { Incident } from "../api/types";
import { byName } from "../format";
import type { XidsPanel } from "../panels/panel";
import { pools } from "../panels/selectors";
import { Link } from "../router/Link";
import { links } from "../router/links";
import { rangeParams } from "../router/timeRange";
import { Notice } from "../ui/Badge";
import { QueryBoundary } from "../ui/QueryBoundary";
import { Table } from "../ui/Table";
import { usePanelQueries } from "./usePanelQueries";
import type { PanelProps } from "./view";

const LIMIT = 1000;

export function XidsView({ panel, view, visible }: PanelProps<XidsPanel>) {
  const { scope, span } = view;
  const query = { cluster: scope.cluster, kind: "xid", ...rangeParams(span), limit: LIMIT };
  const incidents = useGet("/api/incidents", { query });
  const pooled = usePanelQueries([pools], "instant", view, visible).data?.[0] ?? [];
  const poolOf = new Map(pooled.map(({ labels }) => [[labels.cluster, labels.node].join(), labels.pool]));
  const rowsOf = (items: Incident[]) => {
    const own = items.filter(({ node, test }) => node && !test && (scope.nodes?.includes(node) ?? true));
    const pool = ({ cluster, node }: Incident) => poolOf.get([cluster, node].join());
    return [...Map.groupBy(own, (each) => [each.cluster, pool(each), each.code].join())]
      .sort(([a], [b]) => byName(a, b))
      .flatMap(([key, [latest, ...older]]) =>
        latest ? [{ key, latest, pool: pool(latest), count: 1 + older.length }] : [],
      );
  };
  return (
    <QueryBoundary query={incidents}>
      {({ items, next }) => (
        <>
          {next && <Notice tone="info">Only the newest {LIMIT} incidents are counted.</Notice>}
          <Table
            label={panel.title}
            rows={rowsOf(items)}
            rowKey={({ key }) => key}
            csv="xids"
            empty={panel.none}
            columns={[
              { title: "Cluster", value: ({ latest }) => latest.cluster },
              { title: "Node pool", value: ({ pool }) => pool },
              {
                title: "Xid",
                value: ({ latest }) => latest.code,
                cell: ({ latest }) => <Link to={links.incident(latest.id)}>Xid {latest.code}</Link>,
              },
              { title: "Meaning", minor: true, wrap: true, value: ({ latest }) => latest.explanation },
              { title: "Incidents", numeric: true, value: ({ count }) => count },
            ]}
          />
        </>
      )}
    </QueryBoundary>
  );
}
