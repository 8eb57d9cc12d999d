import { url } from "../../api/client";
import { QUEUE } from "../../api/incidents";

export const fleetAddresses = (customer: string | null) => ({
  nodes: url("/api/health-map", { customer }),
  queue: url("/api/incidents", { ...QUEUE, customer }),
  clusters: "/api/clusters",
});
