/** The browser's half of `loadtest fleet-page`. Its arguments are the number of clusters and of runs. */

import { chromium } from "@playwright/test";

import { median } from "../src/chart/spike";
import { chromiumOptions } from "../tests/support/chromium";
import { env } from "../tests/support/server";

/**
 * The first frame in which the queue has rows and every cluster's map is drawn, which gives its canvas a size. Playwright's
 * own waiting would load a large script into the page that is being timed.
 */
async function usableAt(clusters: number): Promise<number> {
  const maps = () => document.querySelectorAll(".map canvas[width]").length;
  while (maps() < clusters || !document.querySelector("tbody a")) {
    if (performance.now() > 60_000) throw new Error(`only ${maps()} maps were drawn in a minute`);
    await new Promise(requestAnimationFrame);
  }
  return performance.now();
}

const [clusters = 0, runs = 0] = process.argv.slice(2).map(Number);
const browser = await chromium.launch(chromiumOptions());
const times: number[] = [];
for (let run = 0; run < runs; run++) {
  const page = await browser.newPage({
    viewport: { width: 1440, height: 900 },
    extraHTTPHeaders: { Authorization: `Bearer ${env("FLEETWATCH_TOKEN")}` },
  });
  // A new window starts processes of its own, which is no part of opening a page.
  await page.waitForTimeout(1000);
  await page.goto(env("FLEETWATCH_URL"), { waitUntil: "commit" });
  times.push(await page.evaluate(usableAt, clusters));
  await page.close();
}
await browser.close();
const ms = (time: number) => `${time.toFixed(0)} ms`;
console.log(`usable after: median ${ms(median(times))}, slowest ${ms(Math.max(...times))}, of ${runs} runs`);
