import { expect } from "@playwright/test";

import type { Incident } from "../../src/api/types";
import { items } from "./server";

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
