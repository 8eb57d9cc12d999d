/** Old data must not pass for new: a past range or a silent server. */

import { button } from "./support/forms";
import { expect, test } from "./support/test";

test("a past range stays out of the fleet, incidents and the main navigation", async ({ page }) => {
  const past = `from=${Date.now() - 1_200_000}&to=${Date.now() - 900_000}`;
  const main = page.getByRole("navigation", { name: "Main" });
  const logs = main.getByRole("link", { name: "Logs" });
  await page.goto(`/clusters/sim-cinder?${past}`);
  await expect(logs).toHaveAttribute("href", "/explore/logs");
  await expect(page.getByRole("link", { name: "All incidents" })).not.toHaveAttribute("href", /from=/);
  await expect(page.locator('main a[href^="/incidents/"]').first()).not.toHaveAttribute("href", /from=/);
  await main.getByRole("link", { name: "Fleet" }).click();
  await expect(page).toHaveURL("/");

  await page.goBack();
  await button(page, "Back to now").click();
  await expect(page).toHaveURL("/clusters/sim-cinder");
  await page.getByLabel("Time range").selectOption("now-3h");
  await expect(logs).toHaveAttribute("href", "/explore/logs?from=now-3h&to=now");
  await expect(button(page, "Back to now")).toBeHidden();
});

test("the fleet says when the server hangs, and still takes the late answer", async ({ page }) => {
  await page.clock.install();
  await page.goto("/");
  const queue = page.getByRole("region", { name: "Incident queue" });
  await expect(queue.getByRole("table")).toBeVisible();
  const answer = await new Promise<() => Promise<void>>((resolve) => {
    void page.route("**/api/incidents?*", (route) => resolve(() => route.continue()));
  });
  await page.clock.fastForward(60_000);
  await expect(queue.getByRole("alert")).toContainText("Out of date");
  await expect(queue.getByRole("table")).toBeVisible();
  await answer();
  await expect(queue.getByRole("alert")).toBeHidden();
});

test("a live job keeps its data through an outage, but not for another range", async ({ page }) => {
  await page.clock.install();
  await page.goto("/jobs/sim-aurora-train/research/llm-pretrain");
  const verdict = page.getByRole("region", { name: "Stall verdict" });
  await expect(verdict).toBeVisible();
  await page.route("**/api/**", (route) => route.abort());
  await page.clock.fastForward(15_000);
  await expect(page.getByRole("alert").first()).toHaveText("Out of date: the server cannot be reached");
  await expect(verdict).toBeVisible();
  await page.getByLabel("Time range").selectOption("now-7d");
  await expect(verdict).toBeHidden();
});

test("a failed first load keeps its error while it is retried, and recovers", async ({ page }) => {
  await page.clock.install();
  const isRoutes = ({ pathname }: URL) => pathname === "/api/routes";
  await page.route(isRoutes, (route) => route.fulfill({ status: 503, json: { error: "starting" } }));
  await page.goto("/alerts/routes");
  await expect(page.getByRole("alert")).toHaveText("starting");
  const retry = await new Promise<() => Promise<void>>((resolve) => {
    void page
      .route(isRoutes, (route) => resolve(() => route.continue()))
      .then(() => page.clock.fastForward(5000));
  });
  await expect(page.getByRole("alert")).toHaveText("starting");
  await retry();
  await expect(page.getByRole("table", { name: "Routes" })).toBeVisible();
  await expect(page.getByRole("alert")).toBeHidden();
});
