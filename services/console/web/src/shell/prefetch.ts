/** Asks for the first page's data. It runs before the other modules, so the server works while they start. */

import { prefetch } from "../api/query";
import { fleetParams } from "../pages/fleet/params";

prefetch("/api/session");
if (location.pathname === "/") {
  const { nodes, queue } = fleetParams(new URLSearchParams(location.search).get("customer") ?? "");
  prefetch("/api/health-map", nodes);
  prefetch("/api/incidents", queue);
  prefetch("/api/clusters");
}
