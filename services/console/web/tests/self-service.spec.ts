/** What a customer's operator manages, and the receivers that send mail or post to Teams. */

import type { Silence } from "../src/api/types";
import { button, fillIn, submit } from "./support/forms";
import { api, items, unique } from "./support/server";
import { checkPage, expect, signInAs, test } from "./support/test";
import { startWebhook } from "./support/webhook";

test("a customer's operator manages its own receivers, rules and silences", async ({ page }) => {
  const [id, hook] = [unique("own"), await startWebhook()];
  await api("/api/clusters", { id });
  await api(`/api/rules/${id}-staff?customer=${id}`, { groups: [{ name: "ours", rules: [] }] }, "PUT");
  await signInAs(page, "operator", id);

  await page.goto("/alerts/receivers");
  await button(page, "Add receiver").click();
  await expect(page.getByLabel(/^(Default|Customer|Person)/)).toHaveCount(0);
  await fillIn(page, { Name: "chat", Kind: "msteams", URL: hook.url }, "Save");
  await expect(page.getByRole("alert")).toContainText(/public|private/);
  // The cluster sends nothing, so no alert ever goes there.
  await submit(page, { URL: "https://teams.invalid/hook" }, "Save");
  const receivers = page.getByRole("table", { name: "Receivers" }).locator("tbody tr");
  await expect(receivers).toHaveText([new RegExp(`^${id}.chatMicrosoft Teams.*Every alert`)]);
  await button(receivers, "Edit").click();
  await submit(page, { Matchers: "severity=critical" }, "Save");
  await expect(receivers).toContainText('severity="critical"');
  await checkPage(page, "own-receivers");
  await button(receivers, "Delete").click();
  await submit(page, {}, "Delete");

  await page.getByRole("link", { name: "Silences" }).click();
  await button(page, "Add silence").click();
  await expect(page.getByRole("dialog")).toContainText("mutes only your own receivers");
  await page.getByLabel("Matchers").fill("severity=warning");
  await expect(page.getByRole("dialog")).toContainText("It matches no alert now");
  await submit(page, {}, "Silence");
  expect((await items<Silence>("/api/silences")).filter(({ customer }) => customer === id)).toHaveLength(1);
  await checkPage(page, "own-silences");
  await button(page, "End now").click();
  await expect(page.getByText("Nothing is silenced")).toBeVisible();

  await page.goto(`/alerts/rules/${id}-staff`);
  await expect(page.getByText("Only our staff can edit this file")).toBeVisible();
  await expect(page.getByRole("button", { name: /^(Save|Delete)$/ })).toHaveCount(0);
  await page.goto("/alerts/new-rules");
  await page.getByLabel("Name", { exact: true }).fill("heat");
  await button(page, "Preview").click();
  await expect(page.getByText("Nobody would have been paged")).toBeVisible();
  await button(page, "Save").click();
  await expect(page.getByRole("row", { name: "GpuHot" })).toBeVisible();
  await expect(page.getByLabel("YAML")).toHaveValue(/GpuHot/);
  await checkPage(page, "own-rules");
  await button(page, "Delete").click();
  await submit(page, {}, "Delete");
  await expect(page.getByRole("table", { name: "Rule files" })).not.toContainText("heat");
  await api(`/api/rules/${id}-staff`, undefined, "DELETE");
});

test("an email receiver is added, and a change to its recipients keeps the rest", async ({ page }) => {
  const name = unique("mail");
  await page.goto("/alerts/receivers");
  await button(page, "Add receiver").click();
  // No route or matcher leads to it, so nothing connects to that host.
  const fields = {
    Name: name,
    Kind: "email",
    URL: "smtp://user:secret@mail.invalid:587",
    From: "fw@example.com",
  };
  await fillIn(page, { ...fields, To: " " }, "Save");
  await expect(page.getByRole("alert")).toContainText(/^To: /);
  await submit(page, { To: "a@example.com" }, "Save");
  await button(page.getByRole("row", { name }), "Edit").click();
  await checkPage(page, "email-receiver");
  await submit(page, { To: "a@example.com, b@example.com" }, "Save");
  expect(await api(`/api/receivers/${name}`)).toMatchObject({
    origin: "smtp://mail.invalid:587",
    email: { from: "fw@example.com", to: ["a@example.com", "b@example.com"] },
  });
  await api(`/api/receivers/${name}`, undefined, "DELETE");
});
