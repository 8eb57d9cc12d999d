import type { Incident } from "../src/api/types";
import { button } from "./support/forms";
import { api, env, items } from "./support/server";
import { checkPage, expect, signInAs, test } from "./support/test";

test("the printed link signs in with a cookie that scripts cannot read", async ({ page, context }) => {
  await context.clearCookies();
  const hosts = new Set<string>();
  page.on("request", (request) => hosts.add(new URL(request.url()).origin));
  const response = await page.goto(env("FLEETWATCH_TEST_SIGN_IN_LINK"));
  await expect(page.getByRole("table", { name: "Incident queue" })).toBeVisible();
  expect(await context.cookies()).toEqual([expect.objectContaining({ httpOnly: true, sameSite: "Lax" })]);
  expect(response?.headers()["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self';/);
  expect([...hosts]).toEqual([env("FLEETWATCH_URL")]);

  await page.getByRole("button", { name: "Sign out" }).click();
  await expect(page.getByRole("heading", { name: "Sign in to fleetwatch" })).toBeVisible();
});

test("a link leads to its page after signing in with a token", async ({ page, context }) => {
  await context.clearCookies();
  await page.goto("/clusters/sim-cinder?from=now-15m");
  await checkPage(page, "sign-in");
  await page.getByLabel("API token").fill("not a token");
  await page.getByRole("button", { name: "Sign in" }).click();
  await expect(page.getByRole("alert")).toContainText("token");

  const { token } = await api<{ token: string }>("/api/tokens", { kind: "api", role: "viewer" });
  await page.getByLabel("API token").fill(` ${token} `);
  await page.getByRole("button", { name: "Sign in" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("sim-cinder");
  await expect(page.getByLabel("Time range")).toHaveValue("now-15m");
});

test("a customer's viewer sees its own clusters alone, and cannot act", async ({ page }) => {
  const [own] = await items<Incident>("/api/incidents?customer=sim-aurora");
  const [foreign] = await items<Incident>("/api/incidents?customer=sim-borealis");
  await signInAs(page, "viewer", "sim-aurora");
  await page.goto("/");
  await expect(page.getByRole("heading", { level: 3 })).toHaveText(["sim-aurora-serve", "sim-aurora-train"]);

  await page.goto(`/incidents/${own?.id ?? 0}`);
  await expect(page.getByRole("button", { name: "Export RMA evidence" })).toBeVisible();
  await expect(page.getByRole("button", { name: /Acknowledge|Assign|Resolve|Add note/ })).toHaveCount(0);

  for (const address of [`/incidents/${foreign?.id ?? 0}`, "/clusters/sim-borealis"]) {
    await page.goto(address);
    await expect(page.getByRole("alert")).toBeVisible();
    await expect(page.getByRole("main")).not.toContainText("sim-borealis-gpu");
  }
});

test("a used link is explained, unless the user is signed in", async ({ page, context }) => {
  await page.goto("/?signin=used&customer=nope");
  await expect(page).toHaveURL("/?customer=nope");
  await expect(page.getByRole("main")).toContainText('"nope" has no cluster here');
  await context.clearCookies();
  await page.goto("/?signin=used");
  await expect(page.getByRole("status")).toContainText("has been used or has expired");
});

test("a failed single sign-on says why, on the page for signing in", async ({ page, context }) => {
  await context.clearCookies();
  await page.goto("/auth/callback?state=x&error=access_denied");
  await expect(page.getByRole("heading", { name: "Sign in to fleetwatch" })).toBeVisible();
  await expect(page.getByRole("alert")).toContainText(/^Single sign-on failed: .*not set up/);
});

test("a second tab follows a sign-out, and the next sign-in", async ({ page, context }) => {
  await signInAs(page, "operator", undefined, "first-user");
  const second = await context.newPage();
  for (const tab of [page, second]) {
    await tab.goto("/alerts/new-rules");
    await expect(tab.getByRole("banner")).toContainText("first-user");
  }
  await page.getByLabel("YAML").fill("# private");
  await button(page, "Sign out").click();
  await expect(second.getByRole("heading", { name: "Sign in to fleetwatch" })).toBeVisible();
  expect(await second.evaluate(() => JSON.stringify(localStorage))).not.toContain("private");

  for (const name of ["second-user", "third-user"]) {
    await signInAs(page, "operator", undefined, name);
    await page.goto("/");
    await expect(second.getByRole("banner")).toContainText(name);
  }
});

test("a page that a role cannot use offers nothing", async ({ page }) => {
  await signInAs(page, "viewer");
  await page.goto("/admin/tokens");
  await expect(page.getByText("Your role does not open this page")).toBeVisible();
  await expect(button(page, "Issue token")).toHaveCount(0);
});
