import { expect } from "@playwright/test";

import type { Incident } from "../../src/api/types";
import { api, items, type newCluster } from "./server";

export const XID_79 =
  "[99.000001] NVRM: Xid (PCI:0000:3b:00): 79, pid=1, name=x, GPU has fallen off the bus.";

/** Waits for an incident of the cluster that fits. */
export async function incidentOf(cluster: string, fits: (incident: Incident) => boolean = () => true) {
  let found: Incident | undefined;
  await expect
    .poll(async () => (found = (await items<Incident>(`/api/incidents?cluster=${cluster}`)).find(fits)))
    .toBeDefined();
  return found as Incident;
}

/** Opens one by hand. Unlike an Xid's, it is never grouped with those of other tests. */
export async function openIncident(cluster: Awaited<ReturnType<typeof newCluster>>, node: string) {
  await cluster.metrics(
    [["DCGM_FI_DEV_GPU_TEMP", { Hostname: node, gpu: "0", UUID: `GPU-${cluster.id}-${node}` }, 40]],
    [Date.now()],
  );
  await expect
    .poll(() => items(`/api/nodes?cluster=${cluster.id}`))
    .toContainEqual(expect.objectContaining({ name: node }));
  return api<Incident>("/api/incidents", {
    cluster: cluster.id,
    node,
    summary: `Smoke from ${node}`,
    severity: "critical",
  });
}
