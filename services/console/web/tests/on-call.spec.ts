/** The on-call engineer's job, from the page to the handover. */

import { readFileSync } from "node:fs";

import type { FleetNode, Incident } from "../src/api/types";
import { panel } from "./support/panels";
import { items, newCluster } from "./support/server";
import { checkPage, expect, signInAs, test } from "./support/test";

test("from the queue to the cause, the evidence and the handover", async ({ page }) => {
  let found: Incident | undefined;
  await expect
    .poll(
      async () =>
        (found = (await items<Incident>("/api/incidents?cluster=sim-borealis")).findLast(
          ({ code }) => code === 79,
        )),
    )
    .toBeDefined();
  const { id, node, gpu, rule, next_step } = found as Incident & { node: string; gpu: string };
  await signInAs(page, "operator");
  await page.goto("/?customer=sim-borealis");
  await page
    .getByRole("row", { name: `#${id} ` })
    .getByRole("link", { name: `Xid 79 on ${node}` })
    .click();

  const verdict = page.getByRole("region", { name: "Verdict" });
  for (const text of ["Cause: hardware", next_step, rule]) await expect(verdict).toContainText(text);
  const facts = page.getByRole("region", { name: `Incident #${id}` });
  for (const text of ["sim-borealis", node, gpu]) await expect(facts).toContainText(text);
  const timeline = page.getByRole("region", { name: "Timeline" });
  await expect(timeline).toContainText(/NVRM: Xid .*: 79/);
  await expect(timeline).toContainText(/Paged.*demo-terminal/);
  await expect(page.getByRole("region", { name: "This GPU's past" })).toContainText(`In ${node}`);
  await checkPage(page, "incident");

  await page.getByRole("button", { name: "Acknowledge" }).press("Enter");
  await expect(facts).toContainText("Acknowledged bytest-operator");
  await expect(page.getByRole("button", { name: "Assign" })).toBeFocused();
  const submit = async (action: string, fields: Record<string, string>) => {
    await page.getByRole("button", { name: action }).click();
    const dialog = page.getByRole("dialog");
    for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label).fill(value);
    await dialog.getByRole("button", { name: action }).click();
    await expect(dialog).toBeHidden();
  };
  await submit("Assign", { Assignee: "night shift" });
  await expect(facts).toContainText("Assigneenight shift");
  await submit("Silence", { Reason: "with the provider" });
  expect(await items("/api/silences")).toContainEqual(
    expect.objectContaining({
      comment: "with the provider",
      matchers: ['cluster="sim-borealis"', `node="${node}"`],
    }),
  );
  await expect(page.getByRole("link", { name: /^Muted by silence \d+$/ })).toBeVisible();

  const download = page.waitForEvent("download");
  await page.getByRole("button", { name: "Export RMA evidence" }).click();
  const evidence = readFileSync(await (await download).path(), "utf8");
  for (const text of [gpu, "580.105.08", "NVRM: Xid"]) expect(evidence).toContain(text);

  await timeline.getByLabel("Note").fill("Ticket 4411 is with the provider");
  await timeline.getByRole("button", { name: "Add note" }).click();
  await expect(timeline.getByRole("listitem").filter({ hasText: "Ticket 4411" })).toBeVisible();
  await submit("Resolve", { "What was done": "Card replaced" });
  await expect(timeline).toContainText("Card replaced");
});

test("the fleet shows every GPU, ranks its queue and is walked by keyboard", async ({ page }) => {
  await page.goto("/?customer=sim-aurora");
  await expect(page.getByRole("group", { name: "GPUs", exact: true })).toContainText(
    "GPUs486 nodes, 2 clusters",
  );
  await page.getByLabel("Customer").selectOption("");
  await expect(page.getByRole("application", { name: /GPUs of sim-dune-shared: 3\shealthy/ })).toBeVisible({
    timeout: 120_000,
  });
  const queue = page.getByRole("table", { name: "Incident queue" });
  const blocked = await queue
    .getByRole("row", { name: /^Critical/ })
    .locator("td.numeric")
    .allTextContents();
  expect(blocked.length).toBeGreaterThan(1);
  expect(blocked.map(Number)).toEqual(blocked.map(Number).sort((a, b) => b - a));
  await checkPage(page, "fleet");

  const [, second] = await items<FleetNode>("/api/nodes?cluster=sim-aurora-train");
  await page.getByRole("application", { name: "GPUs of sim-aurora-train" }).focus();
  for (const key of ["ArrowRight", "ArrowDown"]) await page.keyboard.press(key);
  await expect(page.getByText(`${second?.name ?? ""} GPU 1: `)).toBeVisible();
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(second?.name ?? "");

  await page.keyboard.type("gi");
  await expect(page.getByRole("table", { name: "Incidents" })).toBeVisible();
  await checkPage(page, "incidents");
  await page.keyboard.type("gc");
  await expect(page.getByRole("table", { name: "Clusters" })).toBeVisible();
  await checkPage(page, "clusters");
  await page.keyboard.type("/borealis cluster");
  await expect(page.getByRole("option").first()).toContainText("sim-borealis");
  await page.keyboard.press("Enter");
  // One of its cards has fallen off the bus, and reports nothing.
  await expect(await panel(page, "Allocated GPU Memory")).toContainText("of 1.87 TiB");
  await expect(await panel(page, "Xids by Cluster and Pool")).toContainText("sim-borealish100Xid 79");
  await checkPage(page, "cluster");
});

test("a silent cluster is unknown, and its first fault appears without a reload, as text", async ({
  page,
}) => {
  const cluster = await newCluster("silent");
  await page.goto(`/?customer=${cluster.id}`);
  await expect(page.getByRole("region", { name: "GPU health" }).getByRole("listitem").last()).toContainText(
    "UnknownNo node has reported",
  );

  const [node, markup] = ["=cmd|x", '<img src=x onerror="alert(1)">'];
  await cluster.kernel(
    node,
    `[99.000001] NVRM: Xid (PCI:0000:3b:00): 79, pid=1, name=${markup}, GPU has fallen off the bus.`,
  );
  await page.getByRole("table", { name: "Incident queue" }).getByRole("link").click();
  await expect(page.getByRole("region", { name: "Timeline" })).toContainText(markup);
  await expect(page.locator("main img")).toHaveCount(0);
  await expect(page.getByRole("region", { name: "Verdict" })).toContainText("may undo a cordon");
  await page.getByRole("button", { name: "Resolve" }).click();
  await expect(page.getByRole("dialog")).toContainText("Nothing shows yet that the fault is over");

  await cluster.metrics(
    [["DCGM_FI_DEV_FB_USED", { Hostname: node, gpu: "0", modelName: "@SUM(A1)" }, 1]],
    [Date.now() - 60_000],
  );
  await page.goto(`/clusters/${cluster.id}`);
  const download = page.waitForEvent("download");
  await (await panel(page, "GPU Node Details")).getByRole("button", { name: "Export CSV" }).click();
  expect(readFileSync(await (await download).path(), "utf8")).toContain(`"'=cmd|x","0","'@SUM(A1)"`);
});
