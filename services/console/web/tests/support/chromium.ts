import { execSync } from "node:child_process";

/** Chromium takes only the last `--disable-features`, so this list replaces Playwright's. */
const DISABLED_FEATURES = [
  // These start two renderers for each test's window, which cost more than most tests.
  "WebUIOmniboxPopup",
  "WebUIOmniboxAimPopup",
  "InitialWebUI",
  "PreloadTopChromeWebUI",
  "SpareRendererForSitePerProcess",
  // From Playwright's list: those that delay input or call other hosts.
  "PaintHolding",
  "HttpsUpgrades",
  "HttpsFirstBalancedModeAutoEnable",
  "MediaRouter",
  "OptimizationHints",
  "NetworkTimeServiceQuerying",
  "AimEnabled",
  "PreconnectToSearch",
];

/** The machine's own Chromium: the one that `CHROMIUM` names, or else the one on the path. */
export const chromiumOptions = () => ({
  executablePath: process.env.CHROMIUM ?? execSync("command -v chromium", { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic", `--disable-features=${DISABLED_FEATURES.join()}`],
});
