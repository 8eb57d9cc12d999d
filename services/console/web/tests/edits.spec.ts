/** No edit undoes another's unseen, and nothing typed is lost. */

import type { Page } from "@playwright/test";

import type { IncidentDetail, RuleFileWithText } from "../src/api/types";
import { diffLines } from "../src/ui/Diff";
import { button, fillIn, submit, type } from "./support/forms";
import { openIncident } from "./support/incidents";
import { api, items, newCluster, unique } from "./support/server";
import { checkPage, expect, signInAs, test } from "./support/test";
import { startWebhook } from "./support/webhook";

const theirs = (page: Page) => page.getByRole("region", { name: "What they changed" });
const field = (page: Page, label: string) => page.getByRole("dialog").getByLabel(label, { exact: true });

async function openEditor(page: Page, row: string, label = "Edit") {
  await button(page.getByRole("row", { name: row }), label).click();
  await expect(page.getByRole("dialog")).toBeVisible();
}

async function newIncident(prefix: string) {
  const { id } = await openIncident(await newCluster(prefix), "n1");
  return { page: `/incidents/${id}`, route: `/api/incidents/${id}` };
}

test("a diff has only the lines that went, came or moved", () => {
  const diff = (before: string, after: string) =>
    diffLines(before.replaceAll(" ", "\n"), after.replaceAll(" ", "\n"));
  expect(diff("a b c", "a b c")).toEqual([]);
  expect(diff("a b c d e", "a x c d y e")).toEqual(["- b", "+ x", "+ y"]);
  expect(diff("a b c", "b c a")).toEqual(["- a", "+ a"]);
  expect(diff("a a", "a")).toEqual(["- a"]);
  expect(diff("a", "a a")).toEqual(["+ a"]);
});

test("a shorter retention says what it deletes, and waits to be confirmed", async ({ page }) => {
  const cluster = await newCluster("shorter");
  await cluster.kernel("n1", "[1.000000] usb 1-1: new device", Date.now() - 10 * 86_400_000);
  await page.goto("/admin");
  await openEditor(page, cluster.id);
  await fillIn(page, { Logs: "7" }, "Save");
  await expect(page.getByRole("alert")).toContainText(/: tick the box to go on$/);
  await page.getByLabel("Delete the stored records").check();
  await submit(page, {}, "Save");
  expect(await api(`/api/customers/${cluster.id}`)).toMatchObject({ retention: { logs: 7 } });
});

test("two admins' limits both hold, and the second sees the first's", async ({ page }) => {
  const id = unique("both");
  const route = `/api/customers/${id}`;
  await api("/api/clusters", { id });
  await page.goto("/admin");
  await openEditor(page, id);
  await api(route, { limits: { samples_per_second: 5000 }, retention: { metrics: 400 } }, "PATCH");
  await fillIn(page, { "Queries a minute": "60" }, "Save");
  await expect(theirs(page)).toContainText(/Samples a second: unset → 5000.*Metrics: \d+ → 400/);
  await expect(field(page, "Queries a minute")).toHaveValue("60");
  await expect(field(page, "Metrics")).toHaveValue("400");

  await api(route, { limits: { queries_per_minute: 90 } }, "PATCH");
  await fillIn(page, {}, "Save");
  await expect(theirs(page)).toContainText("Queries a minute: unset → 90. You changed this too");
  const sent = page.waitForRequest((request) => request.method() === "PATCH");
  await submit(page, {}, "Save anyway");
  expect((await sent).postDataJSON()).toEqual({ limits: { queries_per_minute: 60 } });
  expect(await api(route)).toMatchObject({
    limits: { samples_per_second: 5000, queries_per_minute: 60 },
    retention: { metrics: 400 },
  });
});

test("a stale form keeps a receiver's customer, a window's hours and a cluster's settings", async ({
  page,
}) => {
  const [id, hook] = [unique("stale"), await startWebhook()];
  const [receiver, cluster] = [`/api/receivers/${id}`, `/api/clusters/${id}`];
  await api("/api/clusters", { id, labels: { region: "eu" } });
  await api("/api/receivers", { name: id, kind: "webhook", url: hook.url });
  await page.goto("/alerts/receivers");
  await openEditor(page, id);
  await api(receiver, { customer: id }, "PATCH");
  await fillIn(page, { Matchers: "team=a" }, "Save");
  await expect(theirs(page)).toContainText(`Customer: unset → ${id}`);
  await submit(page, {}, "Save");
  expect(await api(receiver)).toMatchObject({ customer: id, matchers: ['team="a"'] });
  await openEditor(page, id);
  await type(page, { Matchers: "team=b" });
  await api(receiver, undefined, "DELETE");
  await expect(page.locator("tr", { hasText: id })).toHaveCount(0);
  await expect(field(page, "Matchers")).toHaveValue("team=b");

  const weekly = { name: id, matchers: [`cluster=${id}`], start: "22:00", duration: "4h" };
  await api("/api/maintenance-windows", weekly);
  await page.goto("/alerts/silences");
  await button(page, "Add window").click();
  await fillIn(page, { Name: id, Matchers: "team=a" }, "Save");
  await expect(page.getByRole("alert")).toContainText("Name: a window has it already");
  await button(page, "Cancel").click();
  await openEditor(page, id);
  await api("/api/maintenance-windows", { ...weekly, duration: "6h" });
  await fillIn(page, { Start: "21:00" }, "Save");
  await expect(theirs(page)).toContainText("Duration: 4h → 6h");
  await submit(page, {}, "Save");
  await expect(page.getByRole("row", { name: id })).toContainText("at 21:00 UTC, for 6h");
  await api(`/api/maintenance-windows/${id}`, undefined, "DELETE");

  await page.goto(`/onboarding/${id}`);
  await button(page, "Edit").click();
  await type(page, { State: "retired" });
  await expect(page.getByRole("dialog")).toContainText(/Retiring it does this.*refused.*not repaired/);
  await checkPage(page, "retire");
  await api(cluster, { require_token: true }, "PATCH");
  await fillIn(page, {}, "Save");
  await expect(field(page, "Require a token too")).toBeChecked();
  await submit(page, {}, "Save");
  expect(await api(cluster)).toMatchObject({
    state: "retired",
    require_token: true,
    labels: { region: "eu" },
  });
});

test("a rule file's draft outlives the page, is saved once, and replaces no revision unseen", async ({
  page,
}) => {
  const name = unique("draft");
  const route = `/api/rules/${name}`;
  const file = (limit: number) => ({
    groups: [{ name, rules: [{ alert: "A", expr: `never_sent > ${limit}` }] }],
  });
  const [yaml, typed] = [page.getByLabel("YAML"), (limit: number) => JSON.stringify(file(limit))];
  await api(route, file(1), "PUT");
  await page.goto(`/alerts/rules/${name}`);
  await yaml.fill(typed(2));
  await page.getByRole("link", { name: "Rules", exact: true }).click();
  await page.getByRole("link", { name }).click();
  await page.reload();
  await expect(yaml).toHaveValue(typed(2));
  await button(page, "Save").dblclick();
  await expect(page.getByText("Saved", { exact: true })).toBeVisible();
  await button(page, "Save").click();
  expect(await api(route)).toMatchObject({ text: typed(2) });
  expect(await items(`/api/audit?contains=${name}`)).toHaveLength(2);

  await yaml.fill(typed(3));
  await api(route, file(4), "PUT");
  await button(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText("Nothing was saved");
  await expect(theirs(page)).toContainText(`- ${typed(2)}+ ${typed(4)}`);
  await expect(yaml).toHaveValue(typed(3));
  await button(page, "Replace theirs with mine").click();
  await expect.poll(async () => (await api<RuleFileWithText>(route)).text).toBe(typed(3));

  await yaml.fill(typed(5));
  const { id: customer } = await newCluster("reader");
  await api(route, undefined, "DELETE");
  await api(`${route}?customer=${customer}`, file(6), "PUT");
  await expect(theirs(page)).toContainText(`It is now for ${customer}.`);
  await expect(page.getByRole("note")).toHaveText("The customer can read this.");
  await api(route, undefined, "DELETE");
});

test("an incident's forms say who reads them, and keep their text when others act", async ({ page }) => {
  const incident = await newIncident("typed");
  await page.goto(incident.page);
  const timeline = page.getByRole("region", { name: "Timeline" });
  await expect(timeline.getByRole("note")).toHaveText("Only staff can read this.");
  const readers = page.getByRole("dialog").getByRole("note");

  await button(page, "Assign").click();
  await expect(readers).toContainText("Only staff");
  await api(`${incident.route}/assign`, { assignee: "kim" });
  await fillIn(page, { Assignee: "lee" }, "Assign");
  await expect(theirs(page)).toContainText("Assignee: unset → kim");
  await submit(page, {}, "Assign anyway");

  await button(page, "Correct").click();
  await expect(readers).toContainText("The customer can read this");
  await api(`${incident.route}/correction`, { blame: "software", reason: "driver" }, "PUT");
  await fillIn(page, { Reason: "vendor's log" }, "Save");
  await submit(page, {}, "Save anyway");

  await button(page, "Resolve").click();
  await expect(readers).toHaveText("The customer can read this, and it goes into the RMA evidence.");
  await type(page, { "What was done": "Reseated the card" });
  await checkPage(page, "resolve");
  // Playwright answers the question with no.
  await page.keyboard.press("Escape");
  await api(`${incident.route}/resolve`, { note: "Rebooted" });
  await expect(page.getByRole("dialog")).toContainText("It has been resolved meanwhile: Rebooted");
  await api(`${incident.route}/reopen`, {});
  await expect(page.getByRole("dialog")).toContainText("has opened again");
  await expect(readers).toContainText("Only staff");
  await submit(page, {}, "Add as a note");
  const stored = await api<IncidentDetail>(incident.route);
  expect(stored).toMatchObject({
    assignee: "lee",
    correction: { blame: "software", reason: "vendor's log" },
  });
  expect(stored.timeline.at(-1)).toMatchObject({ event: "note", text: "Reseated the card" });
});

test("what was typed is still there after signing in again", async ({ page, context }) => {
  const incident = await newIncident("ended");
  const token = await signInAs(page, "operator");
  await page.goto(incident.page);
  await page.getByLabel("Note", { exact: true }).fill("half a note");
  await button(page, "Resolve").click();
  await type(page, { "What was done": "Card replaced" });
  await context.clearCookies();
  await expect(page.getByText("Your session has ended")).toContainText("the operator named test-operator");
  await expect(page.getByRole("heading", { name: /Smoke/ })).toBeHidden();
  await page.getByLabel("API token").fill(token);
  await button(page, "Sign in").click();
  await expect(field(page, "What was done")).toHaveValue("Card replaced");
  await submit(page, {}, "Resolve");
  await expect(page.getByRole("region", { name: "Verdict" })).toContainText("Resolved: Card replaced");

  const other = await context.newPage();
  await other.goto(incident.page);
  await expect(other.getByLabel("Note", { exact: true })).toHaveValue("half a note");
  await other.getByLabel("Note", { exact: true }).fill("from another tab");
  await button(other, "Add note").click();
  await expect(other.getByLabel("Note", { exact: true })).toHaveValue("");
  await page.reload();
  await expect(page.getByLabel("Note", { exact: true })).toHaveValue("half a note");
});
