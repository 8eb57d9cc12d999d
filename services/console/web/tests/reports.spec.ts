/** What a customer is told of availability, and how operators correct it and announce maintenance. */

import type { Report } from "../src/api/types";
import { percent } from "../src/pages/reports/figures";
import { button, exported, fillIn, submit } from "./support/forms";
import { incidentOf, XID_79 } from "./support/incidents";
import { api, newCluster } from "./support/server";
import { checkPage, expect, signInAs, test } from "./support/test";

const [MINUTE_MS, HOUR_MS, DAY_MS] = [60_000, 3_600_000, 86_400_000];
/** As a `datetime-local` input takes it. The browser is in UTC. */
const minute = (fromNowMs: number) => new Date(Date.now() + fromNowMs).toISOString().slice(0, 16);
const day = (fromToday: number) => minute(fromToday * DAY_MS).slice(0, 10);
const RECENT = `from=${day(-1)}&to=${day(1)}`;

test("every share is rounded down to three decimals", () => {
  const wrong = Array.from({ length: 1_000_001 }, (_, millionths) => millionths).filter((millionths) => {
    const digits = String(millionths).padStart(5, "0");
    return percent(millionths / 1e6) !== `${digits.slice(0, -4)}.${digits.slice(-4, -1)}%`;
  });
  expect(wrong).toEqual([]);
});

test("a report covers any days, agrees with its printed page, and shows the target", async ({ page }) => {
  await page.goto("/admin");
  await button(page.getByRole("row", { name: "sim-ember" }), "Edit").click();
  await fillIn(page, { "Availability target": "100" }, "Save");
  await expect(page.getByRole("dialog")).toContainText("from 50 to under 100");
  await submit(page, { "Availability target": "99.95" }, "Save");
  await expect(page.getByRole("row", { name: "sim-ember" })).toContainText("99.95%");

  await signInAs(page, "viewer", "sim-ember");
  await page.goto("/reports?from=now-6h&to=now");
  await page.getByLabel("Period").selectOption("Other days…");
  await submit(page, { "First day": day(-1), "Last day": day(1) }, "Apply");
  await expect(page).toHaveURL(`/reports?${RECENT}`);
  await expect(page.getByText(/Counted up to \S+ \d\d:\d\d UTC/)).toBeVisible();
  const printed = (await page.getByRole("link", { name: "Printable page" }).getAttribute("href")) ?? "";
  expect(printed).toContain(RECENT);
  await expect(async () => {
    await page.reload();
    const text = await (await page.request.get(printed)).text();
    const [, share, spent] = /Availability: (\S+%).*of which (\S+%) is spent/.exec(text) ?? [];
    const soon = { timeout: 5000 };
    await expect(page.getByRole("group", { name: "Availability" })).toContainText(share ?? "?", soon);
    await expect(page.getByRole("group", { name: "Target" })).toContainText(
      `99.95%Missed: ${spent} spent`,
      soon,
    );
  }).toPass({ timeout: 60_000 });
  const table = (name: string) => page.getByRole("table", { name });
  await expect(table("Incidents behind")).toContainText(/Fabric port fault.*gpu-001.*Hardware.* to /);
  await expect(table("Idle GPU-hours by namespace")).toContainText("research");
  await expect(table("Idle GPU-hours by job")).toContainText("slurm/4711");
  await expect(page.getByRole("link", { name: "Usage" })).not.toHaveAttribute("href", /from=/);
  const asked = page.waitForRequest(/format=csv/);
  expect(await exported(page)).toContain("sim-ember-slurm");
  expect((await asked).url()).toContain(RECENT);
  await checkPage(page, "report-days");

  await page.goto(`/reports?from=${day(-9)}&to=${day(-8)}`);
  await expect(page.getByText(`Counted up to the end of ${day(-8)}.`)).toBeVisible();
  await expect(page.getByRole("group", { name: "Availability" })).toHaveText("Availabilityunknown");
  await page.goto(`/reports?from=${day(8)}&to=${day(9)}`);
  await expect(page.getByText("Nothing is counted yet.")).toBeVisible();
  await page.getByLabel("Period").selectOption(day(0).slice(0, 7));
  await expect(page).toHaveURL(`/reports?month=${day(0).slice(0, 7)}`);
  await api("/api/customers/sim-ember", { availability_target: null }, "PATCH");
});

test("unknown time stands beside the availability", async ({ page }) => {
  // The demo is too young to have lost sight of a GPU.
  await page.route("**/api/customers/*/report?*", async (route) => {
    const report = (await (await route.fetch()).json()) as Report;
    const shares = { availability: 0.999999, availability_at_worst: 0.749999, unknown_share: 0.25 };
    await route.fulfill({ json: { ...report, total: { ...report.total, ...shares } } });
  });
  await page.goto("/reports?customer=sim-aurora");
  await expect(page.getByRole("group", { name: "Availability" })).toContainText(
    "99.999%25.000% of the time is unknown. If it was all lost: 74.999%",
  );
});

test("an operator corrects an incident of unknown cost, and the customer reads why", async ({ page }) => {
  const cluster = await newCluster("correct");
  await cluster.kernel("node-a", XID_79);
  const { id } = await incidentOf(cluster.id);
  const [incident, report] = [`/incidents/${id}`, `/reports?customer=${cluster.id}&${RECENT}`];
  const [reason, began] = ["<b>The vendor's log</b> shows it earlier", minute(-HOUR_MS)];
  await signInAs(page, "operator");
  await page.goto(incident);
  await expect(page.getByRole("table", { name: "Episodes" })).toContainText("Ongoing");
  await button(page, "Correct").click();
  await fillIn(page, { Began: minute(HOUR_MS), Cause: "software", Reason: reason }, "Save");
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("in the future");
  await expect(page.getByRole("dialog").getByLabel("Reason")).toHaveValue(reason);
  await submit(page, { Began: began }, "Save");
  const correction = page.getByRole("region", { name: "Correction" });
  await expect(correction).toContainText(`It began at ${began.replace("T", " ")}:00. Its cause is software.`);
  await expect(page.getByRole("region", { name: "Verdict" })).toContainText(
    "software, corrected from hardware",
  );
  await expect(page.getByRole("region", { name: "Timeline" })).toContainText(/Corrected.*vendor's log/);
  await checkPage(page, "corrected");

  await signInAs(page, "viewer");
  await page.goto(incident);
  await expect(correction).toContainText(reason);
  await expect(page.getByRole("button", { name: /correct/i })).toHaveCount(0);
  await signInAs(page, "viewer", cluster.id);
  await page.goto(report);
  const line = page.getByRole("row", { name: `#${id} ` });
  await expect(line).toContainText(reason);
  for (const row of [
    line,
    page.getByRole("table", { name: "By cause" }).getByRole("row", { name: "Software" }),
  ])
    await expect(row.getByRole("cell").last()).toHaveText("unknown");
  await expect(page.getByRole("group", { name: "Lost to faults" })).toContainText("unknown");
  await expect(page.getByText("leave out 1 incident of unknown cost")).toBeVisible();
  await checkPage(page, "report-unknown");
  await line.getByRole("link").first().click();
  await expect(correction).toContainText(reason);
  await expect(page.getByRole("button", { name: /correct/i })).toHaveCount(0);

  await signInAs(page, "operator");
  await page.goto(incident);
  await button(page, "Edit correction").click();
  await page.getByLabel("It was a false alarm").check();
  await checkPage(page, "correct-dialog");
  await submit(page, { Reason: "A drill" }, "Save");
  await expect(correction).toContainText(/It was a false alarm.Reason: A drill/);
  await expect(button(page, "Reopen")).toBeVisible();
  await button(page, "Withdraw correction").click();
  await submit(page, {}, "Withdraw");
  await expect(correction).toHaveCount(0);
});

test("maintenance is announced to its customer alone, and cancelled", async ({ page }) => {
  const [cluster, reason] = [await newCluster("announce"), "New <i>firmware</i>"];
  await signInAs(page, "operator");
  await page.goto("/reports/maintenance");
  await expect(page.getByText("An announcement mutes no page")).toBeVisible();
  await button(page, "Announce").click();
  const times = { Start: minute(10 * MINUTE_MS), End: minute(HOUR_MS) };
  await fillIn(page, { Cluster: cluster.id, Nodes: "misspelt", ...times, Reason: reason }, "Announce");
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText('no node "misspelt"');
  await submit(page, { Nodes: "" }, "Announce");
  const row = page
    .getByRole("table", { name: "Announced maintenance" })
    .getByRole("row", { name: cluster.id });
  await expect(row).toContainText(`${reason}${cluster.id}All nodes${times.Start.replace("T", " ")}`);
  await checkPage(page, "maintenance");

  await signInAs(page, "viewer", "sim-borealis");
  await page.reload();
  await expect(page.getByText("No maintenance is announced.")).toBeVisible();
  await signInAs(page, "viewer", cluster.id);
  await page.goto(`/reports?${RECENT}`);
  await expect(row).toContainText(reason);
  await page.goto(`/clusters/${cluster.id}`);
  await page.getByRole("status").filter({ hasText: reason }).getByRole("link").click();
  await expect(row).toContainText(reason);
  await expect(page.getByRole("button", { name: /^(Announce|Cancel)$/ })).toHaveCount(0);

  await signInAs(page, "operator");
  await page.reload();
  await button(row, "Cancel").click();
  await submit(page, {}, "Cancel maintenance");
  await expect(row).toHaveCount(0);
});
