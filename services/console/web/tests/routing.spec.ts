import { expect, test } from "./support/test";

test("names in the path and the query are decoded once, and an unknown path says so", async ({ page }) => {
  const name = "a/b %41%2F=";
  await page.goto(`/clusters/sim-cinder/pods/ml/${encodeURIComponent(name)}`);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(name);
  await page.getByRole("main").getByRole("link", { name: "Logs", exact: true }).click();
  await expect(page.getByLabel("Pod", { exact: true })).toHaveValue(name);
  await page.goto("/clusters/sim-cinder/nowhere");
  await expect(page.getByText("No page has this address")).toBeVisible();
});

test("Back restores a table's sort and the scroll position", async ({ page }) => {
  await page.setViewportSize({ width: 1440, height: 300 });
  await page.goto("/incidents");
  const table = page.getByRole("table", { name: "Incidents" });
  await table.getByRole("button").first().click();
  const last = table.locator('a[href^="/incidents/"]').last();
  await last.scrollIntoViewIfNeeded();
  const top = await page.evaluate(() => scrollY);
  expect(top).toBeGreaterThan(0);
  await last.click();
  await expect(page.getByRole("region", { name: "Verdict" })).toBeVisible();
  await page.goBack();
  await expect(table.locator("th[aria-sort]")).toHaveCount(1);
  await expect.poll(() => page.evaluate(() => scrollY)).toBe(top);
});
