/** From a new rule to its page, and keeping pages quiet. */

import type { Routing } from "../src/api/types";
import { button, exported, fillIn, submit } from "./support/forms";
import { incidentOf, XID_79 } from "./support/incidents";
import { api, newCluster, unique } from "./support/server";
import { checkPage, expect, test } from "./support/test";
import { startWebhook } from "./support/webhook";

const HOSTILE = "=1+1 <img src=x onerror=alert(1)>";

const ruleFile = (expr: string) => `groups:
  - name: heat
    interval: 5s
    rules:
      - alert: TooHot
        expr: ${expr}
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.note }}", runbook_url: "javascript:alert(1)"}
      - alert: Blind
        expr: never_sent > 0
`;

test("a rule is previewed, saved, pages a new receiver, and is acknowledged and silenced", async ({
  page,
}) => {
  const [cluster, hook] = await Promise.all([newCluster("rules"), startWebhook()]);
  const { id } = cluster;
  const report = (times: number[]) => cluster.metrics([["heat", { node: "n1", note: HOSTILE }, 90]], times);
  await report([20, 15, 10, 5, 1].map((minutes) => Date.now() - minutes * 60_000));
  hook.status = 400;

  await page.goto("/alerts/receivers");
  await button(page, "Add receiver").click();
  await fillIn(page, { Name: id, URL: hook.url, Matchers: `cluster=${id}`, Customer: id }, "Save");
  await expect(page.getByRole("group", { name: "Signing key" })).toContainText("whsec_");
  await button(page, "Done").click();
  const receiver = page.getByRole("row", { name: id });
  await button(receiver, "Edit").click();
  await submit(page, { Matchers: `cluster=${id}\nalertname=TooHot` }, "Save");
  await expect(receiver).toContainText(new RegExp(`Only ${id}.*alertname="TooHot"`));
  await checkPage(page, "receivers");

  await page.getByRole("link", { name: "Rules", exact: true }).click();
  await expect(page.getByRole("table", { name: "Rule files" })).toContainText("gpu-defaults");
  await checkPage(page, "rules");
  await page.getByRole("link", { name: "Add rule file" }).click();
  await page.getByLabel("Name", { exact: true }).fill("gpu-defaults");
  await button(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText("exists already");
  await page.getByLabel("Name", { exact: true }).fill(id);
  const audience = page.getByText(
    /Only staff can read this, except for a rule with the label audience: customer/,
  );
  await expect(audience).toBeVisible();
  await page.getByLabel("For", { exact: true }).selectOption(id);
  await expect(audience).toBeHidden();
  await page.getByLabel("YAML").fill(ruleFile("heat >"));
  await button(page, "Preview").click();
  await expect(page.getByRole("alert")).toContainText("line 6");
  await page.getByLabel("YAML").fill(ruleFile("heat > 85"));
  await page.getByLabel("Period of the preview").selectOption("1");
  await button(page, "Preview").click();
  await expect(page.getByRole("table", { name: "Previewed pages" })).toContainText(HOSTILE);
  await expect(page.getByRole("region", { name: "Troubles" })).toContainText("never_sent is not arriving");
  await checkPage(page, "rule-preview");
  await button(page, "Save").click();
  await expect(async () => {
    await report([Date.now()]);
    await expect(page.getByRole("row", { name: "TooHot" }).getByRole("cell").last()).toHaveText("1", {
      timeout: 3000,
    });
  }).toPass({ timeout: 90_000 });
  await checkPage(page, "rule-file");

  await page.goto(`/alerts?cluster=${id}`);
  await expect(page.getByRole("link", { name: HOSTILE })).toBeVisible();
  expect(await exported(page)).toContain(`"'${HOSTILE}"`);
  await page.getByRole("link", { name: HOSTILE }).click();
  await expect(page.getByRole("region", { name: "What is wrong" })).toContainText(
    /javascript:alert.*heat > 85/,
  );
  await expect(page.locator('main img, a[href^="javascript"]')).toHaveCount(0);
  const delivery = page.getByRole("row", { name: `Firing, to ${id}` });
  await expect(delivery).toContainText(/Pending.*HTTP 400/);
  await checkPage(page, "alert");
  await button(delivery, "Details").click();
  await expect(button(page, "Send again")).toBeVisible();
  hook.status = 200;
  await button(page, "Send again").click();
  await expect(page.getByRole("dialog")).toContainText("Delivered");
  expect(hook.bodies.join()).toContain(new URL(page.url()).pathname);
  await page.keyboard.press("Escape");

  await button(page, "Acknowledge").click();
  await expect(page.getByRole("table", { name: "History" })).toContainText("Acknowledged");
  await button(page, "Unacknowledge").click();
  await submit(page, {}, "Page again");
  await expect(button(page, "Acknowledge")).toBeVisible();
  await button(page, "Silence").click();
  await submit(page, { Duration: "2h", Reason: "fans ordered" }, "Silence");
  await expect(page.getByText("It pages nobody just now")).toBeVisible();

  await page.goto("/alerts/silences");
  const silence = page.getByRole("table", { name: "Silences" }).getByRole("row", { name: id });
  await expect(silence).toContainText(/fans ordered.*Ends in (1 h 5\d min|2 h)/);
  await button(page, "Add window").click();
  await page.getByLabel("Sat", { exact: true }).check();
  await submit(page, { Name: id, Matchers: "cluster=elsewhere", "Time zone": "Europe/Berlin" }, "Save");
  const weekly = page.getByRole("table", { name: "Maintenance windows" }).getByRole("row", { name: id });
  await expect(weekly).toContainText("Sat at 22:00 Europe/Berlin, for 4h");
  await checkPage(page, "silences");
  await button(weekly, "Delete").click();
  await submit(page, {}, "Delete");
  await button(silence, "End now").click();
  await expect(silence.or(weekly)).toHaveCount(0);

  await page.goto(`/alerts/rules/${id}`);
  await button(page, "Delete").click();
  await submit(page, {}, "Delete");
  await expect(page.getByRole("table", { name: "Rule files" })).not.toContainText(id);
  await page.getByRole("link", { name: "Receivers" }).click();
  await button(receiver, "Delete").click();
  await submit(page, {}, "Delete");
  await expect(receiver).toHaveCount(0);
});

test("routes are edited as YAML and shown as a tree", async ({ page }) => {
  const [before, team] = [await api<Routing>("/api/routes"), unique("team")];
  const yaml = (receiver: string) => `route:
  routes:
    - matchers: [team = ${team}]
      receiver: ${receiver}
      escalate: [{after: 15m, receiver: demo-terminal}]
      mute_time_intervals: [weekends]
      routes:
        - {matchers: [severity = info], receiver: "null", escalate: []}
time_intervals: [{name: weekends, time_intervals: [{weekdays: [saturday, sunday]}]}]
inhibit_rules:
  - {source_matchers: [team = ${team}], target_matchers: [team = other], equal: [node]}
`;
  await page.goto("/alerts/routes");
  await button(page, "Edit routes").click();
  await fillIn(page, { YAML: yaml("nobody-made-this") }, "Save");
  await expect(page.getByRole("alert")).toContainText("nobody-made-this");
  await submit(page, { YAML: yaml("demo-terminal") }, "Save");
  const rows = page.getByRole("table", { name: "Routes" }).locator("tbody tr");
  const tree = [
    /Every alert.*default receivers/,
    /demo-terminalafter 15m, demo-terminal; muted during weekends/,
    /severity="info"Nobody$/,
  ];
  await expect(rows).toHaveText(tree);
  const saved = await api<Routing>("/api/routes");
  await button(page, "Edit routes").click();
  await submit(page, { YAML: `${await page.getByLabel("YAML").inputValue()}# again` }, "Save");
  expect(await api("/api/routes")).toEqual(saved);
  await checkPage(page, "routes");
  await api("/api/routes", before, "PUT");

  await page.getByRole("link", { name: "Deliveries" }).click();
  await expect(page.getByRole("table", { name: "Deliveries" })).toContainText("to demo-terminal: HTTP 200");
  await checkPage(page, "deliveries");
  await page.keyboard.type("ga");
  await expect(page.getByRole("table", { name: "Alerts" })).toContainText("Xid");
  await checkPage(page, "alerts");
});

test("an incident that a route drops names the route", async ({ page }) => {
  const [before, cluster] = [await api<Routing>("/api/routes"), await newCluster("dropped")];
  const routes = [{ matchers: [`cluster = ${cluster.id}`], receiver: "null" }];
  await api("/api/routes", { ...before, route: { ...before.route, routes } }, "PUT");
  await cluster.kernel("n1", XID_79);
  await page.goto(`/incidents/${(await incidentOf(cluster.id)).id}`);
  await expect(page.getByRole("link", { name: /^Muted by route .*, to "null"$/ })).toHaveAttribute(
    "href",
    "/alerts/routes",
  );
  await api("/api/routes", before, "PUT");
});

// The server has one routing tree, so every test that replaces it is in this file.
test("editing the routes keeps what others have changed", async ({ page }) => {
  const [before, team] = [await api<Routing>("/api/routes"), unique("team")];
  await page.goto("/alerts/routes");
  await expect(button(page, "Edit routes")).toBeVisible();
  const routes = [...(before.route.routes ?? []), { matchers: [`team = ${team}`], receiver: "null" }];
  await api("/api/routes", { ...before, route: { ...before.route, routes } }, "PUT");
  await button(page, "Edit routes").click();
  await expect(page.getByLabel("YAML")).toHaveValue(new RegExp(team));
  await api("/api/routes", before, "PUT");
  const typed = `${await page.getByLabel("YAML").inputValue()}# mine`;
  await fillIn(page, { YAML: typed }, "Save");
  await expect(page.getByRole("alert")).toContainText("somebody else has changed");
  await expect(page.getByRole("group", { name: "Their change to YAML" })).toContainText(
    new RegExp(`- .*${team}`),
  );
  await expect(page.getByLabel("YAML", { exact: true })).toHaveValue(typed);
  expect(await api("/api/routes")).toEqual(before);
  await button(page, "Show what would change").click();
  await expect(page.getByRole("group", { name: "What would change" })).toContainText(team);
  expect(await api("/api/routes")).toEqual(before);
  await submit(page, {}, "Save anyway");
  expect(JSON.stringify(await api("/api/routes"))).toContain(team);
  await api("/api/routes", before, "PUT");
});
