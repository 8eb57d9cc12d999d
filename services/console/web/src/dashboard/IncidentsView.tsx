import { useGet } from "../api/query";
import { IncidentTable } from "../fleet/IncidentTable";
import type { IncidentsPanel } from "../panels/panel";
import { rangeParams } from "../router/timeRange";
import { QueryBoundary } from "../ui/QueryBoundary";
import type { PanelProps } from "./view";

export function IncidentsView({ panel, view: { scope, span } }: PanelProps<IncidentsPanel>) {
  const query = { cluster: scope.cluster, ...rangeParams(span), limit: 1000 };
  const incidents = useGet("/api/incidents", { query });
  return (
    <QueryBoundary query={incidents}>
      {({ items }) => (
        <IncidentTable
          label={panel.title}
          incidents={items.filter(({ node }) => node && scope.nodes?.includes(node))}
          empty={panel.none}
          brief
        />
      )}
    </QueryBoundary>
  );
}
