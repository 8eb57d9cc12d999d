import { stringify } from "yaml";

import { client, get, yamlBody } from "../../api/client";
import { useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { InhibitRule, Route, Routing } from "../../api/types";
import { Card } from "../../ui/Card";
import { conflictError, differ, EditButton } from "../../ui/EditButton";
import { Field, text } from "../../ui/Form";
import { Chips } from "../../ui/KeyValueList";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { type Column, Table } from "../../ui/Table";
import { AlertingLayout } from "./AlertingLayout";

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
  const route = { ...above, matchers: [], continue: false, ...own };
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

const HINT = (
  <>
    Alertmanager's <code>route</code> and <code>inhibit_rules</code>, with <code>matchers</code> lists. A
    route may also have <code>{"escalate: [{after: 15m, receiver: second-line}]"}</code>.
  </>
);

function save(form: FormData, opened: Routing, current: Routing) {
  if (differ(opened, current)) throw conflictError("the routes");
  return client.PUT("/api/routes", yamlBody(text(form, "yaml")));
}

export default function RoutesPage() {
  const isOperator = useHasAccess("operator");
  const routing = useGet("/api/routes");
  const edit = routing.data && isOperator && (
    <EditButton
      label="Edit routes"
      className="primary"
      title="Edit the routes"
      wide
      read={() => get("/api/routes")}
      onSave={save}
    >
      {(opened) => (
        <Field label="YAML" hint={HINT}>
          <textarea
            name="yaml"
            className="mono"
            rows={20}
            spellCheck={false}
            wrap="off"
            defaultValue={stringify(opened)}
          />
        </Field>
      )}
    </EditButton>
  );
  return (
    <AlertingLayout title="Routes" actions={edit}>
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
