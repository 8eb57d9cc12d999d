import type { Incident } from "../src/api/types";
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
  await expect(page.getByRole("link", { name: "Export RMA evidence" })).toBeVisible();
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
  await expect(page.getByText('The customer "nope" has no cluster here')).toBeVisible();
  await context.clearCookies();
  await page.goto("/?signin=used");
  await expect(page.getByRole("status")).toContainText("has been used or has expired");
});

test("a session that ends leads back to signing in", async ({ page, context }) => {
  await page.goto("/");
  await expect(page.getByRole("table", { name: "Incident queue" })).toBeVisible();
  await context.clearCookies();
  await expect(page.getByRole("heading", { name: "Sign in to fleetwatch" })).toBeVisible();
});
