/** A page that has not arrived never reads as sent. */

import type { Page } from "@playwright/test";

import type { Alert } from "../src/api/types";
import { button } from "./support/forms";
import { incidentOf, XID_79 } from "./support/incidents";
import { api, items, newCluster } from "./support/server";
import { checkPage, expect, signInAs, test } from "./support/test";
import { startWebhook } from "./support/webhook";

const notice = (page: Page) => page.getByRole("region", { name: "Not delivered" });
const timeline = (page: Page) => page.getByRole("region", { name: "Timeline" }).getByRole("listitem");

/** A cluster, and a receiver of the same name that gets its pages and answers 404. */
async function failingCluster(prefix: string) {
  const [cluster, hook] = await Promise.all([newCluster(prefix), startWebhook()]);
  hook.status = 404;
  await api("/api/receivers", {
    name: cluster.id,
    kind: "webhook",
    url: hook.url,
    matchers: [`cluster=${cluster.id}`],
  });
  return { cluster, hook, cause: new RegExp(`To ${cluster.id}: [^(]*404`) };
}

test("a refused page is not delivered on every page, until it arrives", async ({ page }) => {
  const { cluster, hook, cause } = await failingCluster("refused");
  const { id } = cluster;
  await cluster.kernel("n1", XID_79);
  const incident = await incidentOf(id);

  await page.goto(`/?customer=${id}`);
  await expect(notice(page)).toContainText(cause);
  await checkPage(page, "fleet-not-delivered");
  await notice(page)
    .getByRole("link", { name: /not arrived/ })
    .click();
  await expect(page.getByLabel("Not delivered only")).toBeChecked();
  const rows = page.getByRole("table", { name: "Alerts" }).locator("tbody tr");
  await expect(rows.filter({ hasText: cause })).toHaveCount(1);
  await expect(rows.filter({ hasNotText: "Not delivered" })).toHaveCount(0);
  await rows
    .filter({ hasText: cause })
    .getByRole("link", { name: /Xid 79/ })
    .click();
  await expect(notice(page)).toContainText(cause);
  await expect(page.getByRole("table", { name: "History" })).toContainText(`Page queued: ${id}`);
  await page.goto("/alerts/receivers");
  await expect(notice(page)).toContainText(cause);
  await expect(page.getByRole("row", { name: id })).toContainText("Not delivered");

  await page.goto(`/incidents/${incident.id}`);
  await expect(notice(page)).toContainText(cause);
  await expect(timeline(page).filter({ hasText: `Queued${id}: HTTP 404` })).toBeVisible();
  await expect(timeline(page).filter({ hasText: `Not delivered${id}` })).toBeVisible();
  const paged = timeline(page).filter({ hasText: `Paged${id}` });
  await expect(paged).toHaveCount(0);
  await checkPage(page, "incident-not-delivered");

  hook.status = 200;
  // An edit of the receiver ends the wait for the next attempt.
  await api(`/api/receivers/${id}`, { name: id, kind: "webhook", matchers: [`cluster=${id}`] }, "PUT");
  await expect(paged).toBeVisible();
  await expect(notice(page)).toBeHidden();

  await api(`/api/incidents/${incident.id}/resolve`, {});
  await expect.poll(() => items(`/api/alerts?cluster=${id}`)).toEqual([]);
  await page.goto(`/alerts/deliveries?receiver=${id}`);
  await button(page.getByRole("row", { name: `Firing, to ${id}` }), "Details").click();
  await button(page, "Send again").click();
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("is out of date");
  await api(`/api/receivers/${id}`, undefined, "DELETE");
});

test("a member shows its parent's failed page to staff, and not to the customer", async ({ page }) => {
  const { cluster, cause } = await failingCluster("member");
  const lines = ["n1", "n2", "n3", "n4", "n5"].map((node) => cluster.kernel(node, XID_79));
  await Promise.all(lines);
  const member = await incidentOf(cluster.id, ({ parent }) => parent != null);
  const parent = `incident #${String(member.parent)}`;
  await page.goto(`/incidents/${member.id}`);
  await expect(notice(page)).toContainText(`it is part of ${parent}`);
  await expect(notice(page)).toContainText(cause);
  await expect(timeline(page).filter({ hasText: `Queued${cluster.id}, through ${parent}` })).toBeVisible();
  await expect(timeline(page).filter({ hasText: `Pageddemo-terminal, through ${parent}` })).toBeVisible();

  await cluster.kernel("late", XID_79);
  const late = await incidentOf(cluster.id, ({ node, parent }) => node === "late" && parent != null);
  await page.goto(`/incidents/${late.id}`);
  await expect(timeline(page).filter({ hasText: `Queued${cluster.id}, through ${parent}` })).toBeVisible();
  await expect(timeline(page).filter({ hasText: "Paged" })).toHaveCount(0);

  await signInAs(page, "viewer", cluster.id);
  for (const path of ["/", `/incidents/${member.id}`]) {
    await page.goto(path);
    await expect(page.getByRole("link", { name: /Xid 79|Incident #/ }).first()).toBeVisible();
    await expect(notice(page).or(page.getByRole("alert"))).toHaveCount(0);
  }
  await api(`/api/receivers/${cluster.id}`, undefined, "DELETE");
});

// The demo's default receiver takes every alert, so these answers are made up.
test("the fleet is not all-well when no receiver takes an alert, or when that is unknown", async ({
  page,
}) => {
  const undelivered: Alert["undelivered"] = [
    { receiver: null, since: new Date().toISOString(), cause: "no receiver takes it" },
  ];
  await page.route("**/api/incidents?*", (route) => route.fulfill({ json: { items: [] } }));
  await page.route("**/api/alerts?*", (route) => route.fulfill({ json: { items: [{ undelivered }] } }));
  await page.goto("/");
  await expect(notice(page)).toContainText("No receiver takes it");
  await expect(page.getByRole("region", { name: "Incident queue" })).toContainText("pages are not arriving");
  await page.route("**/api/alerts?*", (route) => route.abort());
  await expect(page.getByRole("alert")).toContainText("Pages cannot be checked");
});

test("a paused cluster's incident says why it pages nobody", async ({ page }) => {
  const cluster = await newCluster("paused");
  await cluster.kernel("n1", XID_79);
  await page.goto(`/incidents/${(await incidentOf(cluster.id)).id}`);
  await api(`/api/clusters/${cluster.id}`, { state: "paused" }, "PATCH");
  await expect(page.getByText("Muted: the cluster is paused")).toBeVisible();
  await page.goto(`/alerts?cluster=${cluster.id}`);
  await expect(page.getByRole("table", { name: "Alerts" })).toContainText("Muted: the cluster is paused");
});

test("a test fault's alert is marked as for staff only", async ({ page }) => {
  const { id } = await newCluster("staff");
  await api(`/api/clusters/${id}/test-fault`, {});
  await page.goto(`/alerts?cluster=${id}`);
  await page.getByRole("row", { name: "Staff only" }).getByRole("link").click();
  await expect(page.getByRole("heading", { name: /^Alert of incident/ })).toBeVisible();
  await expect(page.getByText("Staff only")).toBeVisible();
});
