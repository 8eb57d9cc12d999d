/** Tokens, limits, the audit log and reports. */

import type { Customer } from "../src/api/types";
import { button, downloaded, exported, fillIn, submit } from "./support/forms";
import { api, env, items, newCluster, unique } from "./support/server";
import { checkPage, expect, signInAs, test, waitForLoaded } from "./support/test";

test("a token is issued and revoked, a limit is set, and the audit log has both", async ({ page }) => {
  const name = `@SUM(A1) <b>${unique("token")}`;
  await page.goto("/admin/tokens");
  await button(page, "Issue token").click();
  await fillIn(page, { Name: "   " }, "Issue");
  await expect(page.getByRole("alert")).toHaveText("Name: it needs more than spaces");
  await fillIn(page, { Name: name, Customer: "sim-borealis", Expires: "7" }, "Issue");
  const token = await page.getByRole("group", { name: "New token" }).innerText();
  const ask = (path: string, init?: RequestInit) =>
    fetch(env("FLEETWATCH_URL") + path, { headers: { Authorization: `Bearer ${token}` }, ...init });
  expect(await (await ask("/api/customers")).json()).toMatchObject({ items: [{ id: "sim-borealis" }] });
  await button(page, "Done").click();
  const row = page.getByRole("row", { name });
  await expect(row).toContainText("Viewer of sim-borealis");
  await expect(async () => {
    await page.reload();
    await expect(row.getByRole("cell").nth(4)).toContainText(/ago|just now/, { timeout: 3000 });
  }).toPass();
  await checkPage(page, "tokens");
  await button(row, "Revoke").click();
  await submit(page, {}, "Revoke");
  await expect.poll(async () => (await ask("/api/customers")).status).toBe(401);

  const id = unique("limits");
  await api("/api/clusters", { id });
  const stored = async () => (await items<Customer>("/api/customers")).find((customer) => customer.id === id);
  await page.getByRole("link", { name: "Limits" }).click();
  const limits = page.getByRole("row", { name: id });
  await button(limits, "Edit").click();
  await checkPage(page, "limits-dialog");
  await submit(page, { "Samples a second": "5000", "Queries at once": "2", Logs: "90" }, "Save");
  await expect(limits).toContainText(/5,000.*logs 90 d/);
  expect(await stored()).toMatchObject({
    limits: { samples_per_second: 5000 },
    query_limits: { concurrency: 2 },
  });
  await checkPage(page, "limits");
  await button(limits, "Edit").click();
  await submit(page, { "Samples a second": "" }, "Save");
  expect((await stored())?.limits).not.toHaveProperty("samples_per_second");

  const actor = await api<{ token: string }>("/api/tokens", { kind: "api", role: "admin", name });
  const headers = { Authorization: `Bearer ${actor.token}`, "Content-Type": "application/json" };
  await ask(`/api/clusters/${id}`, { method: "PATCH", headers, body: '{"state": "paused"}' });
  await page.getByRole("link", { name: "Audit log" }).click();
  await page.getByLabel("Search").fill(id);
  await row.getByText("cluster.update").click();
  await expect(row).toContainText("statelive → paused");
  await page.getByText("customer.update").first().click();
  await expect(page.getByText("5000 → unset")).toBeVisible();
  expect(await exported(page)).toContain(`"'${name}"`);
  await checkPage(page, "audit");

  // Only the entries' details have these.
  await api(`/api/clusters/${id}`, { allow: ["127.62.0.9"], require_token: true }, "PATCH");
  for (const [wanted, found] of [
    ["127.62.0.9", id],
    ["SAMPLES_PER_SECOND", id],
    [name, "token.create"],
  ] as const) {
    await page.getByLabel("Search").fill(wanted);
    await expect(
      page.locator("details[open]", { hasText: wanted }).filter({ hasText: found }).first(),
    ).toBeVisible();
  }
});

test("usage counts what was sent, and the reports show the demo's month", async ({ page }) => {
  const cluster = await newCluster("usage");
  await cluster.metrics(
    [["counted", {}, 1]],
    [3, 2, 1].map((back) => Date.now() - back * 1000),
  );
  await cluster.kernel("n1", "[1.000000] usb 1-1: new device");
  await expect
    .poll(() => items(`/api/usage?customer=${cluster.id}`), { timeout: 90_000 })
    .toMatchObject([{ samples: 3, kernel_lines: 1 }]);
  await page.goto("/reports/usage");
  await expect(page.getByRole("row", { name: cluster.id }).getByRole("cell").nth(1)).toHaveText("3");
  const column = (await page.getByRole("columnheader").allTextContents()).indexOf("Kernel lines");
  await expect(page.getByRole("row", { name: cluster.id }).getByRole("cell").nth(column)).toHaveText("1");
  expect(await exported(page)).toContain(`"${cluster.id}",3,`);
  await checkPage(page, "usage");

  await page.getByRole("link", { name: "Worst nodes" }).click();
  await expect(page.getByRole("table", { name: "Nodes" })).toContainText("sim-borealis-gpu-");
  await checkPage(page, "worst");

  await page.getByLabel("Customer").selectOption("sim-aurora");
  await page.getByRole("link", { name: "Report", exact: true }).click();
  await expect(page.getByRole("group", { name: "Availability" })).toContainText(/\d%/);
  await expect(page.getByRole("table", { name: "By cluster" })).toContainText("sim-aurora-train");
  expect(String(await downloaded(page, button(page, "Export CSV").first()))).toContain("sim-aurora-train");
  await checkPage(page, "report");
});

test("a customer's viewer opens every page that it is offered, and sees no other customer", async ({
  page,
}) => {
  await signInAs(page, "viewer", "sim-borealis");
  const explore = ["logs", "events", "traces"].map((name) => `/explore/${name}`);
  for (const path of [
    ...explore,
    "/alerts",
    "/alerts/rules",
    "/alerts/silences",
    "/alerts/receivers",
    "/reports/cardinality",
    "/reports",
    "/reports/maintenance",
    "/reports/usage",
    "/reports/worst",
  ]) {
    await page.goto(path);
    await waitForLoaded(page);
    await expect(page.getByRole("alert"), path).toHaveCount(0);
    await expect(page.getByRole("main"), path).not.toContainText("sim-aurora");
    await expect(page.getByRole("link", { name: /^(Admin|Routes|Handover)$/ }), path).toHaveCount(0);
  }
});

test("a customer sees only those of the fleet's rules that are marked for customers", async ({ page }) => {
  const name = unique("audience");
  const rule = (alert: string, labels: object) => ({ alert, expr: "never_sent > 0", labels });
  const rules = [rule("ForCustomers", { audience: "customer" }), rule("ForStaff", {})];
  await api(`/api/rules/${name}`, { groups: [{ name, rules }] }, "PUT");
  await signInAs(page, "viewer", "sim-borealis");
  await page.goto(`/alerts/rules/${name}`);
  await expect(page.getByRole("row", { name: "ForCustomers" })).toBeVisible();
  await expect(page.getByRole("main")).not.toContainText(/ForStaff|Owned by|sim-aurora/);
  await expect(page.getByRole("alert")).toHaveCount(0);
  await page.goto("/alerts/rules/gpu-defaults");
  await expect(page.getByRole("alert")).toContainText("does not exist");
  await api(`/api/rules/${name}`, undefined, "DELETE");
});
