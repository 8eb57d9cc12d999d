import { lazy } from "react";

import type { Access } from "../api/session";
import FleetPage from "../pages/fleet/FleetPage";
import type { PageRoute } from "../router/Routes";

/** Each page is loaded when it is first opened. */
function route(
  path: PageRoute["path"],
  load: () => Promise<{ default: PageRoute["page"] }>,
  access?: Access,
): PageRoute {
  const failed = (cause: unknown) => {
    throw new Error("its code could not be loaded: the server is down, or has been upgraded", { cause });
  };
  return { path, page: lazy(() => load().catch(failed)), access };
}

export const ROUTES: PageRoute[] = [
  // Not lazy: React holds a lazy page back for 300 ms, and this one must be usable within a second.
  { path: "/", page: FleetPage },
  route("/incidents", () => import("../pages/incident/IncidentsPage")),
  route("/incidents/mine", () => import("../pages/incident/MyIncidentsPage"), "staff"),
  route("/incidents/handover", () => import("../pages/incident/HandoverPage"), "staff"),
  route(/^\/incidents\/(?<id>\d{1,18})\/?$/, () => import("../pages/incident/IncidentPage")),
  route("/repairs", () => import("../pages/repairs/RepairsPage"), "staff"),
  route("/repairs/preview", () => import("../pages/repairs/PreviewPage"), "staff"),
  route("/clusters", () => import("../pages/cluster/ClustersPage")),
  route("/clusters/:cluster", () => import("../pages/cluster/ClusterPage")),
  route("/clusters/:cluster/nodes/:node", () => import("../pages/cluster/NodePage")),
  route("/clusters/:cluster/nodes/:node/gpus/:gpu", () => import("../pages/cluster/GpuPage")),
  route("/clusters/:cluster/pods/:namespace/:pod", () => import("../pages/cluster/PodPage")),
  route("/versions", () => import("../pages/cluster/VersionsPage")),
  route("/jobs", () => import("../pages/job/JobsPage")),
  route("/jobs/:cluster/:namespace/:name", () => import("../pages/job/JobPage")),
  route("/explore/metrics", () => import("../pages/explore/MetricsPage")),
  route("/explore/logs", () => import("../pages/explore/LogsPage")),
  route("/explore/events", () => import("../pages/explore/EventsPage")),
  route("/explore/traces", () => import("../pages/explore/TracesPage")),
  route("/explore/traces/:id", () => import("../pages/explore/TracePage")),
  route("/onboarding", () => import("../pages/onboarding/OnboardingPage")),
  route("/onboarding/:cluster", () => import("../pages/onboarding/ClusterSetupPage")),
  route("/alerts", () => import("../pages/alerts/AlertsPage")),
  route("/alerts/rules", () => import("../pages/alerts/RulesPage")),
  route("/alerts/new-rules", () => import("../pages/alerts/NewRuleFilePage"), "any-operator"),
  route("/alerts/rules/:name", () => import("../pages/alerts/RuleFilePage")),
  route("/alerts/silences", () => import("../pages/alerts/SilencesPage")),
  route("/alerts/routes", () => import("../pages/alerts/RoutesPage"), "staff"),
  route("/alerts/receivers", () => import("../pages/alerts/ReceiversPage")),
  route("/alerts/deliveries", () => import("../pages/alerts/DeliveriesPage"), "staff"),
  route("/alerts/:id", () => import("../pages/alerts/AlertPage")),
  route("/reports", () => import("../pages/reports/ReportPage")),
  route("/reports/maintenance", () => import("../pages/reports/MaintenancePage")),
  route("/reports/usage", () => import("../pages/reports/UsagePage")),
  route("/reports/cardinality", () => import("../pages/reports/CardinalityPage")),
  route("/reports/worst", () => import("../pages/reports/WorstNodesPage")),
  route("/admin", () => import("../pages/admin/LimitsPage"), "staff"),
  route("/admin/tokens", () => import("../pages/admin/TokensPage"), "admin"),
  route("/admin/audit", () => import("../pages/admin/AuditPage"), "staff"),
];
