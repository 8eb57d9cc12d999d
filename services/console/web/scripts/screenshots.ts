/** Takes the README's screenshots of a demo that it starts. Its argument is the folder to write to. */

import { join } from "node:path";

import { chromium, expect, type Locator } from "@playwright/test";

import { chromiumOptions } from "../tests/support/chromium";
import { launch } from "../tests/support/launch";
import { waitForLoaded } from "../tests/support/test";

const [folder = "."] = process.argv.slice(2);
const demo = await launch(["demo", "--history-minutes=60"], "fleet is live");
try {
  await using browser = await chromium.launch(chromiumOptions());
  const page = await browser.newPage({
    baseURL: demo.url,
    viewport: { width: 1360, height: 900 },
    timezoneId: "UTC",
    extraHTTPHeaders: { Authorization: `Bearer ${demo.token}` },
  });
  const save = async (name: string, awaited: Locator) => {
    await expect(awaited).toBeVisible({ timeout: 180_000 });
    await waitForLoaded(page);
    await page.screenshot({ path: join(folder, `${name}.png`) });
  };

  const fault = page.getByRole("link", { name: "Xid 79 on sim-borealis" }).first();
  await page.goto("/");
  await fault.waitFor({ timeout: 180_000 });
  // The map is read less often than the queue.
  await page.reload();
  await save("fleet", fault);
  await fault.click();
  await save("incident", page.getByRole("region", { name: "Timeline" }).getByText("Paged").first());
  await page.goto("/jobs/sim-borealis/vision/vit-finetune");
  await save("job", page.getByRole("heading", { name: "Slowed by hardware" }));
} finally {
  await demo.stop();
}
