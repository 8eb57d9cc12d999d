/** Taking an incident, giving it back, and handing over. */

import { button, submit, type } from "./support/forms";
import { openIncident } from "./support/incidents";
import { api, newCluster, unique } from "./support/server";
import { checkPage, expect, signInAs, test } from "./support/test";
import { startWebhook } from "./support/webhook";

test("an assignee is told, takes an acknowledgement back, and the handover has it all", async ({ page }) => {
  const [cluster, hook, person] = [await newCluster("shift"), await startWebhook(), unique("kim")];
  await api("/api/receivers", {
    name: person,
    kind: "webhook",
    url: hook.url,
    person: `K${person.slice(1)}`,
  });
  const { id } = await openIncident(cluster, "before");
  const since = Date.now();
  await page.goto(`/incidents/${id}`);

  await button(page, "Assign").click();
  await type(page, { Assignee: "a stranger" });
  await expect(page.getByRole("dialog")).toContainText("No receiver names this person");
  await type(page, { Assignee: person.toUpperCase() });
  await expect(page.getByRole("dialog")).toContainText(`They are told through ${person}`);
  await submit(page, {}, "Assign");
  await expect(page.getByRole("region", { name: "Timeline" })).toContainText(
    `Paged${person}, to tell the assignee`,
  );
  expect(hook.bodies.join()).toContain("Smoke from before");

  await signInAs(page, "operator", undefined, person);
  await page.reload();
  const facts = page.getByRole("region", { name: `Incident #${id}` });
  await button(page, "Acknowledge").dblclick();
  await expect(facts).toContainText(`Acknowledged by${person}`);
  await button(page, "Unacknowledge").click();
  await submit(page, {}, "Page again");
  await expect(facts).not.toContainText("Acknowledged by");
  await button(page, "Acknowledge").click();
  await expect(facts).toContainText("Acknowledged by");
  await api(`/api/incidents/${id}/resolve`, {});
  await button(page, "Reopen").click();
  await expect(facts).toContainText("Reopened1 time");
  await expect(facts).not.toContainText("Acknowledged by");

  const opened = await openIncident(cluster, "during");
  await api(`/api/incidents/${opened.id}/resolve`, {});
  await page.getByRole("link", { name: "My incidents 1" }).click();
  await expect(page.getByRole("table", { name: "My incidents" }).getByRole("link")).toHaveText([
    /Smoke from before/,
  ]);
  await checkPage(page, "my-incidents");
  await expect(page.getByText("No message tells you")).toHaveCount(0);

  await page.goto(`/incidents/handover?from=${since}`);
  const row = (table: string, incident: number) =>
    page.getByRole("table", { name: table }).getByRole("row", { name: `#${incident} ` });
  // Other tests' incidents are listed too.
  await expect(page.getByRole("table", { name: "Changed" })).toBeVisible();
  for (const more of (await button(page, "Show more").all()).reverse()) await more.click();
  await expect(row("Opened", opened.id)).toContainText("Resolved");
  await expect(row("Opened", id)).toHaveCount(0);
  await expect(row("Changed", id)).toContainText(
    /Assigned.*Acknowledged.*Unacknowledged.*Resolved.*Reopened/,
  );
  await expect(row("Still waiting", id)).toContainText(person.toUpperCase());
  await expect(row("Still waiting", opened.id)).toHaveCount(0);
  await checkPage(page, "handover");
  await api(`/api/receivers/${person}`, undefined, "DELETE");
});
