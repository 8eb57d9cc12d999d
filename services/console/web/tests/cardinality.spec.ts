import { button, fillIn, submit } from "./support/forms";
import { api, type Gauge, newCluster } from "./support/server";
import { checkPage, expect, signInAs, test } from "./support/test";

const series = (name: string, count: number) =>
  Array.from({ length: count }, (_, index): Gauge => [name, { request: `r${index}` }, 1]);

test("the metric with the most series is named with its growth, and an admin drops it", async ({ page }) => {
  const cluster = await newCluster("series");
  await api(`/api/customers/${cluster.id}`, { limits: { active_series: 100 } }, "PATCH");
  await cluster.metrics(series("requests", 4), [Date.now() - 86_400_000]);
  await cluster.metrics([...series("requests", 10), ...series("quiet", 2)], [Date.now()]);
  const cells = (table: string, name: string) =>
    page.getByRole("table", { name: table }).getByRole("row", { name }).getByRole("cell");
  const soon = { timeout: 3000 };
  await expect(async () => {
    await page.goto(`/reports/cardinality?customer=${cluster.id}`);
    await expect(cells("Metrics", "requests")).toHaveText(
      ["requests", "10", "83.3%", "+6 (150%)", "Drop…"],
      soon,
    );
    await expect(page.getByRole("group", { name: "Active series" })).toContainText(
      "1212% of the limit of 100",
      soon,
    );
  }).toPass({ timeout: 90_000 });
  await expect(cells("Metrics", "quiet")).toContainText(["2", "+2 (new)"]);
  await expect(cells("Labels", "request")).toHaveText(["request", "10", "+6 (150%)", "12"]);

  await button(page, "Drop requests").click();
  const proposed = await page.getByLabel("Rules", { exact: true }).inputValue();
  await fillIn(page, { Rules: proposed.replace("regex: requests", 'regex: "("') }, "Save");
  await expect(page.getByRole("alert")).toContainText(/regex|regular expression/);
  await submit(page, { Rules: proposed }, "Save");
  expect(await api(`/api/customers/${cluster.id}`)).toMatchObject({
    metric_relabel_configs: [{ source_labels: ["__name__"], regex: "requests", action: "drop" }],
  });
  await expect(button(page, "Drop requests")).toBeHidden();
  await checkPage(page, "cardinality");

  await signInAs(page, "viewer", cluster.id);
  await page.goto("/reports/cardinality");
  await expect(page.getByRole("group", { name: "drop rules" })).toContainText("regex: requests");
  await expect(page.getByRole("button", { name: /^(Edit|Drop)/ })).toHaveCount(0);
  await cells("Metrics", "requests").getByRole("link").click();
  await expect(page.getByRole("main")).toContainText(`cluster="${cluster.id}"`);
});
