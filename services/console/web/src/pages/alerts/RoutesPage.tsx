import { useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { InhibitRule, Route } from "../../api/types";
import { Card } from "../../ui/Card";
import { Chips } from "../../ui/KeyValueList";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { type Column, Table } from "../../ui/Table";
import { AlertingLayout } from "./AlertingLayout";
import { EditRoutesButton } from "./EditRoutesButton";

interface RouteRow extends Route {
  /** Its index at each level below the root. */
  position: number[];
}

/** In the order in which they are tried, with what each inherits filled in. */
function flattenRoutes(
  { routes = [], ...own }: Route,
  above: Route = {},
  position: number[] = [],
): RouteRow[] {
  const route = {
    ...above,
    matchers: [],
    continue: false,
    mute_time_intervals: [],
    active_time_intervals: [],
    ...own,
  };
  return [
    { ...route, position },
    ...routes.flatMap((child, index) => flattenRoutes(child, route, [...position, index])),
  ];
}

function describeRoute(route: Route): string {
  return [
    ...(route.escalate ?? []).map(({ after, receiver }) => `after ${after}, ${receiver}`),
    route.group_by && `grouped by ${route.group_by.join(", ") || "nothing"}`,
    route.repeat_interval && `repeated every ${route.repeat_interval}`,
    route.mute_time_intervals?.length && `muted during ${route.mute_time_intervals.join(", ")}`,
    route.active_time_intervals?.length && `only during ${route.active_time_intervals.join(", ")}`,
    route.continue && "later routes are tried too",
  ]
    .filter(Boolean)
    .join("; ");
}

const ROUTES: Column<RouteRow>[] = [
  {
    title: "Matches",
    wrap: true,
    cell: ({ matchers = [], position }) => (
      <div style={{ paddingLeft: 16 * Math.max(0, position.length - 1) }}>
        {position.length > 0 && "↳ "}
        <Chips items={matchers} none="Every alert" />
      </div>
    ),
  },
  {
    title: "Goes to",
    wrap: true,
    cell: (route) => (
      <>
        {route.receiver === "null" ? "Nobody" : (route.receiver ?? "The default receivers")}
        <p className="muted">{describeRoute(route)}</p>
      </>
    ),
  },
];

const INHIBITIONS: Column<InhibitRule>[] = [
  {
    title: "While this fires",
    wrap: true,
    cell: (rule) => <Chips items={rule.source_matchers ?? []} none="Any alert" />,
  },
  {
    title: "This is muted",
    wrap: true,
    cell: (rule) => <Chips items={rule.target_matchers ?? []} none="Any alert" />,
  },
  { title: "If they share", cell: (rule) => <Chips items={rule.equal ?? []} /> },
];

export default function RoutesPage() {
  const isOperator = useHasAccess("operator");
  const routing = useGet("/api/routes");
  return (
    <AlertingLayout title="Routes" actions={isOperator && <EditRoutesButton />}>
      <QueryBoundary query={routing}>
        {({ route, inhibit_rules = [] }) => (
          <>
            <Card title="An alert takes the deepest route that matches" flush>
              <Table
                label="Routes"
                rows={flattenRoutes(route)}
                columns={ROUTES}
                rowKey={({ position }) => position.join()}
                empty=""
              />
            </Card>
            <Card title="Inhibit rules" flush>
              <Table
                label="Inhibit rules"
                rows={inhibit_rules}
                columns={INHIBITIONS}
                rowKey={(rule) => inhibit_rules.indexOf(rule)}
                empty="No alert mutes another."
              />
            </Card>
          </>
        )}
      </QueryBoundary>
    </AlertingLayout>
  );
}
