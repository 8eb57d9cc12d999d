import { defineConfig } from "@playwright/test";

import { chromiumOptions } from "./tests/support/chromium";

export default defineConfig({
  testDir: "tests",
  outputDir: "build/test-results",
  globalSetup: "./tests/support/demo.ts",
  forbidOnly: true,
  // Files share the demo, and each one's tests run in turn. A third worker fills the time that others wait for data.
  workers: 3,
  reporter: "list",
  timeout: 240_000,
  expect: { timeout: 30_000 },
  use: {
    actionTimeout: 45_000,
    viewport: { width: 1440, height: 900 },
    timezoneId: "UTC",
    launchOptions: chromiumOptions(),
    screenshot: "only-on-failure",
  },
});
