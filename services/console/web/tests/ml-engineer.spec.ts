/** The ML engineer's job: a training job has stalled, and they have only their own customer's token. */

import { readFileSync } from "node:fs";

import type { StallRecord } from "../src/api/types";
import { quantity } from "../src/format";
import { expectFigures, panel, storedSamples, sum } from "./support/panels";
import { items } from "./support/server";
import { checkPage, expect, signInAs, test } from "./support/test";

test("from a job's name to the node that stalled it, and a restart without that node", async ({ page }) => {
  const culprit = "sim-aurora-train-gpu-002";
  await signInAs(page, "viewer", "sim-aurora");
  await page.goto("/jobs");
  await expect(page.getByRole("link", { name: "serving/chat" })).toBeVisible();
  await expect(page.getByRole("link", { name: "vit-finetune" })).toHaveCount(0);
  await checkPage(page, "jobs");
  await page.getByLabel("Job name").fill("research/llm");
  await expect(page.getByRole("link", { name: "serving/chat" })).toHaveCount(0);
  await expect(page.getByRole("row", { name: "research/llm-pretrain" })).toContainText(/Slowed|Stalled/);
  const download = page.waitForEvent("download");
  await page.getByRole("button", { name: "Export CSV" }).click();
  expect(readFileSync(await (await download).path(), "utf8")).toMatch(
    /"research\/llm-pretrain","(slowed|stalled)"/,
  );
  await page.getByRole("link", { name: "research/llm-pretrain" }).click();

  const verdict = page.getByRole("region", { name: "Stall verdict" });
  await expect(verdict.getByRole("heading")).toHaveText(/^(Slowed|Stalled) by the fabric$/);
  const stall = page.getByRole("region", { name: /^The (stall|slowdown)$/ });
  await expect(stall).toContainText(`First to deviate${culprit}`);
  await expect(stall).toContainText(/Lost GPU-hours[1-9]/);
  await stall.getByText("Restart without this node").click();
  await expect(stall.getByRole("group", { name: "Node exclusion" })).toContainText(`values: ["${culprit}"]`);

  await page.getByRole("link", { name: "Pin this time" }).click();
  const end = Number(new URL(page.url()).searchParams.get("to"));
  expect(end).toBeGreaterThan(Date.now() - 300_000);
  await page.goto(page.url().replace(String(end), String(end - 60_000)));
  const tensor = await storedSamples('DCGM_FI_PROF_PIPE_TENSOR_ACTIVE{pod=~"llm-pretrain-.*"}', end - 60_000);
  await expectFigures(page, {
    Kind: "PyTorchJob",
    Name: "llm-pretrain",
    Nodes: "4",
    Pods: "4",
    "Active GPUs": "32 of 32",
    "Current FP8 FLOPS": quantity(sum(tensor) * 1979e12, "flops"),
  });
  await expect(await panel(page, "Alerts")).toContainText(culprit);
  await checkPage(page, "job");

  await (
    await panel(page, "Alerts")
  )
    .getByRole("link", { name: `Fabric port fault on ${culprit}` })
    .first()
    .click();
  const affected = page.getByRole("table", { name: "Affected jobs" });
  await expect(affected.getByRole("row", { name: "research/llm-pretrain" })).toContainText(/Slowed|Stalled/);
});

test("the hot GPU ranks first among its peers, and a drag opens its node's logs", async ({ page }) => {
  await page.goto("/jobs/sim-borealis/vision/vit-finetune?from=now-20m");
  await expect(page.getByRole("region", { name: "Stall verdict" })).toContainText("by hardware");
  const legend = (await panel(page, "GPUs Temperature")).getByRole("listitem");
  await expect(legend.first()).toHaveText(/^1\. sim-borealis-gpu-001 GPU 5 9\d °C$/);
  await expect(legend.last()).toHaveText(/^Median of 16 /);
  const plot = (await panel(page, "GPUs Temperature")).locator(".u-over");
  await plot.hover({ position: { x: 20, y: 40 } });
  await page.mouse.down();
  await plot.hover({ position: { x: 480, y: 40 } });
  await page.mouse.up();
  await expect(page).toHaveURL(
    /\/explore\/logs\?cluster=sim-borealis&node=sim-borealis-gpu-00\d&from=\d+&to=\d+$/,
  );
});

test("a slowed job is never called stalled, and its loss says up to when", async ({ page }) => {
  await page.goto("/jobs?contains=vit-finetune");
  const row = page.getByRole("row", { name: "vision/vit-finetune" });
  await expect(row).toContainText(/Slowed[\d.]+ GPU-hours lost up to \d\d:\d\d/, { timeout: 120_000 });
  await expect(page.getByRole("main")).not.toContainText(/stalled/i);
  await row.getByRole("link").click();
  await expect(page.getByRole("heading", { name: "Slowed by hardware" })).toBeVisible();
  await expect(page.getByRole("region", { name: "The slowdown" })).toContainText(/Lost GPU-hours.*, up to /);
  await expect(page.getByRole("main")).not.toContainText(/stalled/i);

  const stalls = await items<StallRecord>("/api/jobs/stalls?cluster=sim-borealis");
  const began = Date.parse(stalls.findLast(({ name }) => name === "vit-finetune")?.began_at ?? "");
  const answered = page.waitForResponse("**/api/jobs/stalls?*");
  await page.goto(`/jobs?contains=vit-finetune&from=${began - 3_600_000}&to=${began - 60_000}`);
  await answered;
  await expect(row).toContainText("Running");
});

test("a long node name leaves the evidence room", async ({ page }) => {
  await page.route("**/api/jobs/stall?*", async (route) => {
    const verdict = await (await route.fetch()).text();
    const long = "gke-research-training-a3-megagpu-8g-reserved-pool-5f2c91d7-";
    await route.fulfill({
      contentType: "application/json",
      body: verdict.replaceAll("sim-aurora-train-gpu-", long),
    });
  });
  await page.setViewportSize({ width: 1200, height: 900 });
  await page.goto("/jobs/sim-aurora-train/research/llm-pretrain");
  const entry = page.getByRole("list", { name: "Evidence" }).getByRole("listitem").first();
  await expect(entry).toBeVisible();
  const width = entry.evaluate((row) =>
    parseFloat(
      getComputedStyle(row.parentElement ?? row)
        .gridTemplateColumns.split(" ")
        .at(-1) ?? "",
    ),
  );
  expect(await width).toBeGreaterThan(200);
});
