import { setTimeout } from "node:timers/promises";

import { expect } from "@playwright/test";

import type { RepairController } from "../../src/api/types";
import { CLUSTER_ADDRESS, items, post } from "./server";

/** Makes a remediation controller's call, and waits until the server has taken it in. */
export async function callAsController(cluster: string, token: string, report: object) {
  const seenAt = async () =>
    (await items<RepairController>(`/api/repair-controllers?cluster=${cluster}`))[0]?.seen_at;
  const before = await seenAt();
  const call = async () => {
    const body = { sequence: Date.now(), answers: [], ...report };
    const reply = post("/remediation/v1/sync", body, CLUSTER_ADDRESS, { Authorization: `Bearer ${token}` });
    // The server holds a call that it has no command for.
    await Promise.race([reply, setTimeout(1000)]);
    return seenAt();
  };
  await expect.poll(call).not.toBe(before);
}
