/** A failure is told in plain words, where it happened. */

import { button, fillIn } from "./support/forms";
import { expect, test } from "./support/test";

test("a failed export says why, and a proxy's page is not shown", async ({ page }) => {
  const isExport = ({ searchParams }: URL) => searchParams.get("format") === "csv";
  await page.goto("/reports?customer=sim-aurora");
  const failures = [
    [
      { status: 503, json: { error: "the telemetry store is unavailable" } },
      "the telemetry store is unavailable",
    ],
    [
      { status: 502, contentType: "text/html", body: "<h1>nginx</h1>" },
      "the server cannot be reached (HTTP 502)",
    ],
  ] as const;
  for (const [reply, message] of failures) {
    await page.route(isExport, (route) => route.fulfill(reply));
    await button(page, "Export CSV").first().click();
    await expect(page.getByRole("alert")).toHaveText(message);
  }
});

test("bad input is named by its field, and a bad address is not found", async ({ page }) => {
  await page.goto("/incidents/abc");
  await expect(page.getByText("No page has this address")).toBeVisible();
  await page.goto("/alerts/silences");
  await button(page, "Add silence").click();
  await fillIn(page, { Matchers: "team=nobody", Duration: "a while" }, "Silence");
  await expect(page.getByRole("alert")).toContainText(/^Duration: /);
  await expect(page.getByLabel("Duration")).toBeFocused();
});
