/** The addresses of pages. Pages sent to on-call link to them, so they are lasting. */

import type { TimeSpan } from "../api/prometheus";
import type { Resource } from "../api/resource";
import { path, url } from "../url";

export const spanParams = (span?: TimeSpan) =>
  span && { from: Math.floor(span.start), to: Math.ceil(span.end) };

export const links = {
  incident: (id: number | string) => path`/incidents/${id}`,
  cluster: (cluster: string) => path`/clusters/${cluster}`,
  node: (cluster: string, node: string) => path`/clusters/${cluster}/nodes/${node}`,
  gpu: (cluster: string, node: string, gpu: string | number) =>
    path`/clusters/${cluster}/nodes/${node}/gpus/${gpu}`,
  pod: (cluster: string, namespace: string, pod: string) =>
    path`/clusters/${cluster}/pods/${namespace}/${pod}`,
  job: (cluster: string, namespace: string, name: string) => path`/jobs/${cluster}/${namespace}/${name}`,
  versions: (cluster: string) => url("/versions", { cluster }),
  repairs: (cluster: string) => url("/repairs", { cluster }),
  onboarding: (cluster: string) => path`/onboarding/${cluster}`,
  logs: ({ cluster, node, namespace, pod }: Resource, span?: TimeSpan) =>
    url("/explore/logs", { cluster, node, namespace, pod, ...spanParams(span) }),
  myIncidents: "/incidents/mine",
  cardinality: (customer: string) => url("/reports/cardinality", { customer }),
  maintenance: "/reports/maintenance",
  alert: (id: string) => path`/alerts/${id}`,
  deliveries: (receiver: string) => url("/alerts/deliveries", { receiver }),
  ruleFile: (name: string) => path`/alerts/rules/${name}`,
  trace: (id: string) => path`/explore/traces/${id}`,
  metrics: (query: string) => url("/explore/metrics", { query }),
};
