/** Playwright's `test`, signed in as an admin. A script error or a breach of the content security policy fails it. */

import { test as base, expect, type Page } from "@playwright/test";

import { seriousViolations } from "./axe";
import { api, env } from "./server";

export { expect };

async function signInWith(page: Page, token: string) {
  const headers = { "X-Fleetwatch-Request": "1" };
  await expect(await page.request.post("/api/session", { headers, data: { token } })).toBeOK();
}

export const test = base.extend({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  baseURL: ({}, provide) => provide(env("FLEETWATCH_URL")),
  page: async ({ page }, provide) => {
    const problems: string[] = [];
    page.on("pageerror", ({ message }) => problems.push(message));
    page.on("console", (message) => {
      if (message.text().includes("Content Security Policy")) problems.push(message.text());
    });
    await signInWith(page, env("FLEETWATCH_TOKEN"));
    await provide(page);
    expect(problems).toEqual([]);
  },
});

/** Gives the token that it has signed in with. */
export async function signInAs(
  page: Page,
  role: "viewer" | "operator" | "admin",
  customer?: string,
  name = `test-${role}`,
) {
  const { token } = await api<{ token: string }>("/api/tokens", { kind: "api", role, customer, name });
  await signInWith(page, token);
  return token;
}

/** Scrolls through the page, since panels load only near the screen, until nothing is loading. */
export async function waitForLoaded(page: Page) {
  await expect(page.getByRole("heading", { level: 1 })).toBeVisible();
  await expect
    .poll(
      () =>
        page.evaluate(() => {
          const loading = document.querySelector("[aria-busy]");
          loading?.scrollIntoView();
          return loading?.closest(".card")?.querySelector("h2, h3")?.textContent ?? loading?.textContent;
        }),
      { intervals: [200], timeout: 120_000 },
    )
    .toBeUndefined();
  await page.evaluate(() => scrollTo(0, 0));
}

const DEVICES = [
  { device: "desktop", width: 1440, height: 900, colorScheme: "light" },
  { device: "phone", width: 390, height: 844, colorScheme: "dark" },
] as const;

/**
 * Checks the open page on a desktop in the light theme and on a phone in the dark one: it shows no error, is no wider
 * than the screen, and axe finds nothing serious. With `SCREENSHOTS=1` it saves both, in both themes, in build/screenshots.
 */
export async function checkPage(page: Page, name: string) {
  for (const { device, width, height, colorScheme } of DEVICES) {
    await page.setViewportSize({ width, height });
    await page.emulateMedia({ colorScheme });
    await waitForLoaded(page);
    if (process.env.SCREENSHOTS)
      for (const theme of [colorScheme === "light" ? "dark" : "light", colorScheme] as const) {
        await page.emulateMedia({ colorScheme: theme });
        await page.screenshot({ path: `build/screenshots/${name}-${device}-${theme}.png`, fullPage: true });
      }
    expect.soft(await page.getByRole("alert").allTextContents()).toEqual([]);
    await expect
      .poll(() => page.evaluate(() => document.documentElement.scrollWidth))
      .toBeLessThanOrEqual(width);
    expect.soft(await seriousViolations(page)).toEqual([]);
  }
  await page.setViewportSize(DEVICES[0]);
  await page.emulateMedia(DEVICES[0]);
}
