/** What a silence matches is shown before it is saved. */

import type { IncidentDetail } from "../src/api/types";
import { button } from "./support/forms";
import { incidentOf, XID_79 } from "./support/incidents";
import { api, newCluster } from "./support/server";
import { checkPage, expect, test } from "./support/test";

test("silences and windows show their matchers as understood, and what those match", async ({ page }) => {
  const cluster = await newCluster("preview");
  await cluster.kernel("n1", XID_79);
  const { id } = await incidentOf(cluster.id);
  const { alert } = await api<IncidentDetail>(`/api/incidents/${id}`);
  await page.goto(`/alerts/${alert}`);
  await expect(button(page, "Silence")).toBeVisible();

  const preview = page.getByRole("group", { name: "What it matches" });
  await page.goto("/alerts/silences");
  for (const form of ["Add silence", "Add window"]) {
    await button(page, form).click();
    await page.getByLabel("Matchers").fill(`cluster=${cluster.id} node=n1`);
    await expect(preview.locator("code")).toHaveText([`cluster="${cluster.id}"`, 'node="n1"']);
    await expect(preview).toContainText(/It matches 1 alert now.*Xid 79 on n1/);
    if (form === "Add silence") await checkPage(page, "silence-preview");
    await page.getByLabel("Matchers").fill(`cluster=${cluster.id} node=n2`);
    await expect(preview).toContainText("It matches no alert now");
    await page.getByLabel("Matchers").fill('node=~"("');
    await expect(preview.getByRole("status")).toContainText(/regular expression|regex/);
    await expect(preview).not.toContainText("Understood");
    await button(page, "Cancel").click();
  }

  await page.goto(`/incidents/${id}`);
  await button(page, "Silence").click();
  await expect(preview).toContainText("It matches 1 alert now");
});

test("silencing a silent source does not mute the cluster's dead nodes", async ({ page }) => {
  const cluster = await newCluster("source");
  await cluster.kernel("n1", XID_79);
  const { id } = await incidentOf(cluster.id);
  // A source takes minutes to count as silent, so another incident stands in.
  const incident = await api<IncidentDetail>(`/api/incidents/${id}`);
  const json = { ...incident, node: null, kind: "silent", rule: "source.logs_silent" };
  await page.route(`**/api/incidents/${id}`, (route) => route.fulfill({ json }));
  await page.goto(`/incidents/${id}`);
  await button(page, "Silence").click();
  const preview = page.getByRole("group", { name: "What it matches" });
  await expect(preview.locator("code")).toHaveText([`cluster="${cluster.id}"`, `incident="${id}"`]);
});
