import { lazy } from "react";

import FleetPage from "../pages/fleet/FleetPage";
import type { PageRoute } from "../router/Routes";

/** Each page is loaded when it is first opened. */
function route(path: string, load: () => Promise<{ default: PageRoute["page"] }>): PageRoute {
  return { path, page: lazy(load) };
}

export const ROUTES: PageRoute[] = [
  // Not lazy: React holds a lazy page back for 300 ms, and this one must be usable within a second.
  { path: "/", page: FleetPage },
  route("/incidents", () => import("../pages/incident/IncidentsPage")),
  route("/incidents/:id", () => import("../pages/incident/IncidentPage")),
  route("/repairs", () => import("../pages/repairs/RepairsPage")),
  route("/repairs/preview", () => import("../pages/repairs/PreviewPage")),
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
  route("/alerts/new-rules", () => import("../pages/alerts/NewRuleFilePage")),
  route("/alerts/rules/:name", () => import("../pages/alerts/RuleFilePage")),
  route("/alerts/silences", () => import("../pages/alerts/SilencesPage")),
  route("/alerts/routes", () => import("../pages/alerts/RoutesPage")),
  route("/alerts/receivers", () => import("../pages/alerts/ReceiversPage")),
  route("/alerts/deliveries", () => import("../pages/alerts/DeliveriesPage")),
  route("/alerts/:id", () => import("../pages/alerts/AlertPage")),
  route("/reports", () => import("../pages/reports/ReportPage")),
  route("/reports/maintenance", () => import("../pages/reports/MaintenancePage")),
  route("/reports/usage", () => import("../pages/reports/UsagePage")),
  route("/reports/worst", () => import("../pages/reports/WorstNodesPage")),
  route("/admin", () => import("../pages/admin/LimitsPage")),
  route("/admin/tokens", () => import("../pages/admin/TokensPage")),
  route("/admin/audit", () => import("../pages/admin/AuditPage")),
];
