/** Repairs by a cluster's controller and by hand. */

import type { Page } from "@playwright/test";

import type { RepairCommand, RepairController } from "../src/api/types";
import { callAsController } from "./support/controller";
import { button, fillIn, submit } from "./support/forms";
import { api, items, newCluster } from "./support/server";
import { checkPage, expect, signInAs, test } from "./support/test";

const DEMO = "sim-fjord-auto";
const MARKUP = '<img src=x onerror="alert(1)">';
const table = (page: Page, name: string) => page.getByRole("table", { name, exact: true });
const repairOf = (page: Page, node: string) => table(page, "Repairs").getByRole("row", { name: node });

test("a repair that ended has its steps, and so has its incident", async ({ page }) => {
  await page.goto(`/repairs?cluster=${DEMO}`);
  await expect(repairOf(page, `${DEMO}-gpu-002`)).toBeVisible();
  const row = repairOf(page, `${DEMO}-gpu-001`);
  await expect(row).toHaveCount(0);
  await page.getByLabel("Also those that ended").check();
  await expect(row).toContainText(/Done.*of sim-fjord.*Restored/);
  await row.getByText(/^\d+ steps$/).click();
  await expect(row.getByRole("listitem").filter({ hasText: "Validating" }).first()).toBeVisible();
  const steps = await row.getByRole("listitem").locator("p").allTextContents();
  await checkPage(page, "repairs");

  await row.getByRole("link", { name: /^Incident #/ }).click();
  await expect(page.getByRole("region", { name: "Timeline" }).getByText(/^Controller: /)).toHaveText(
    steps.map((step) => `Controller: ${step}`),
  );
  await checkPage(page, "repaired-incident");
});

test("viewers only read repairs, and customers see none", async ({ page }) => {
  const nodePage = `/clusters/${DEMO}/nodes/${DEMO}-gpu-002`;
  await signInAs(page, "viewer");
  for (const address of ["/repairs", nodePage]) {
    await page.goto(address);
    await expect(repairOf(page, `${DEMO}-gpu-002`)).toBeVisible();
    await expect(page.getByRole("button", { name: /Approve|Reject|Pause|repair|Open incident/ })).toHaveCount(
      0,
    );
  }
  await signInAs(page, "viewer", "sim-fjord");
  await page.goto(nodePage);
  await expect(page.getByRole("region", { name: "Versions" })).toContainText("Agent last heard");
  await expect(page.getByRole("link", { name: "Repairs" })).toHaveCount(0);
  await expect(page.getByRole("region", { name: "Repairs" })).toHaveCount(0);
});

test("an operator pauses, resumes and approves the demo's repair, and it goes on", async ({ page }) => {
  await signInAs(page, "operator");
  await page.goto("/repairs");
  const row = repairOf(page, `${DEMO}-gpu-002`);
  await expect(row).toContainText(/Waiting.*Awaiting approval.*deadline in/);
  await button(row, "Pause").click();
  await button(row, "Resume").click();
  await expect(button(row, "Pause")).toBeVisible();

  await button(row, "Approve").click();
  await expect(page.getByRole("dialog")).toContainText(`Reboot: ${DEMO}-gpu-002 in ${DEMO}, attempt 1`);
  await checkPage(page, "approve-repair");
  const sent = page.waitForRequest(/\/commands$/);
  await submit(page, {}, "Approve");
  expect((await sent).postDataJSON()).toEqual({ kind: "approve", attempt: 1 });
  await expect(row.getByRole("status")).toContainText("Approve (Reboot): Accepted");
  await expect(row).toContainText("Running");
});

test("a cluster's policy decides what is offered, and its controller's refusal shows", async ({ page }) => {
  const { id } = await newCluster("policy");
  await page.goto("/admin/tokens");
  await button(page, "Issue token").click();
  await fillIn(page, { Name: id, Grants: "remediation", Cluster: id }, "Issue");
  const token = await page.getByRole("group", { name: "New token" }).innerText();
  await button(page, "Done").click();
  await expect(page.getByRole("row", { name: `Reports the repairs of ${id}` })).toContainText("Remediation");

  const call = (takes: boolean, attempt: number, answers: object[] = []) => {
    const policy = { mode: "InCluster", drain_policy: "askApproval", warnings: [`No BMC for ${MARKUP}`] };
    const repair = { uid: "u1", node: "n1", phase: "AwaitingApproval", action: "Reboot", message: MARKUP };
    return callAsController(id, token, {
      settings: { ...policy, takes_approvals: takes, takes_proposals: takes },
      remediations: [{ ...repair, attempt, faults: [], is_paused: false, steps: [] }],
      answers,
    });
  };
  await call(false, 1);
  await page.goto(`/repairs?cluster=${id}`);
  const [row, controllers] = [repairOf(page, "n1"), table(page, "Controllers")];
  await expect(row).toContainText("takes no approvals");
  await expect(row).toContainText(MARKUP);
  await expect(controllers).toContainText(`Warning No BMC for ${MARKUP}`);
  await expect(controllers).toContainText("takes no proposals");
  await expect(page.getByRole("button", { name: /Approve|Reject|Pause|Propose/ })).toHaveCount(0);

  await call(true, 1);
  await button(row, "Approve").click();
  await expect(page.getByRole("dialog")).toContainText("attempt 1");
  await call(true, 2);
  await expect(page.getByRole("dialog")).toBeHidden();
  await button(row, "Reject").click();
  await submit(page, {}, "Reject");
  await expect(row.getByRole("status")).toContainText("Reject: Sent");
  const [command] = await items<RepairCommand>(`/api/repair-commands?cluster=${id}`);
  expect(command).toMatchObject({ kind: "reject", attempt: 2 });
  await call(true, 2, [{ command: command?.id, refusal: "the node has gone" }]);
  await expect(row.getByRole("status")).toContainText("Refused the node has gone");

  // A controller counts as silent only after ten minutes.
  const known = await items<RepairController>(`/api/repair-controllers?cluster=${id}`);
  await page.route("**/api/repair-controllers*", (route) =>
    route.fulfill({ json: { items: known.map((each) => ({ ...each, is_silent: true })) } }),
  );
  await expect(controllers).toContainText(/Silent.*its controller has stopped calling/);
  await expect(row.getByRole("button")).toHaveText(["End repair"]);
  await checkPage(page, "silent-controller");
});

test("an operator proposes a repair, and sees the answer", async ({ page }) => {
  const node = `${DEMO}-gpu-003`;
  await page.goto(`/repairs?cluster=${DEMO}`);
  await button(page, "Propose repair").click();
  await submit(page, { Node: node, Repair: "ResetGpu" }, "Propose");
  await expect(table(page, "Commands").getByRole("row", { name: node })).toContainText(
    /Propose \(Reset GPU\).*Accepted/,
  );
  await repairOf(page, node).getByRole("link", { name: node }).click();
  await expect(page.getByRole("region", { name: "Repairs" })).toContainText("Propose (Reset GPU): Accepted");
});

test("without a controller, an operator opens an incident, marks the node and ends that", async ({
  page,
}) => {
  const cluster = await newCluster("by-hand");
  await cluster.metrics(
    [["DCGM_FI_DEV_GPU_TEMP", { Hostname: "n1", gpu: "0", UUID: "GPU-hand" }, 50]],
    [Date.now()],
  );
  await expect.poll(() => items(`/api/nodes?cluster=${cluster.id}`)).toHaveLength(1);
  await signInAs(page, "operator");
  await page.goto(`/clusters/${cluster.id}/nodes/n1`);
  await button(page, "Open incident").click();
  await submit(page, { Summary: `Fan rattles ${MARKUP}`, Action: "rma" }, "Open");
  await expect(page.getByRole("heading", { level: 1 })).toContainText(`Fan rattles ${MARKUP}`);
  const incident = page.url();
  expect(await api(`/api${new URL(incident).pathname}`)).toMatchObject({
    kind: "manual",
    severity: "warning",
    action: "rma",
  });

  await page.goBack();
  await button(page, "Mark as in repair").click();
  await submit(page, { Ticket: `OPS-7 ${MARKUP}` }, "Mark");
  await expect(repairOf(page, "n1")).toContainText(`Ticket: OPS-7 ${MARKUP}`);
  await expect(page.getByRole("button", { name: /Mark as in repair|Propose repair/ })).toHaveCount(0);
  await checkPage(page, "node-in-repair");

  await page.goto(incident);
  await expect(page.getByRole("region", { name: "Timeline" })).toContainText("marked the node as in repair");
  await page.getByRole("link", { name: `Repairs in ${cluster.id}` }).click();
  await button(page, "End repair").click();
  await submit(page, {}, "End repair");
  await expect(page.getByText("No node is in repair.")).toBeVisible();
});

test("the preview replays a cluster's incidents under the chosen policy", async ({ page }) => {
  await page.goto(`/repairs?cluster=${DEMO}`);
  await page.getByRole("link", { name: "Preview" }).click();
  const repairs = table(page, "Previewed repairs");
  await expect(repairs).toContainText("Actions: Hand to the provider");
  await page.getByLabel("Mode").selectOption("InCluster");
  await expect(repairs).toContainText(/Actions: (Reset GPU|Reboot)/);
  await expect(page.getByRole("main")).toContainText("This assumes that the agent ran");
  await checkPage(page, "repair-preview");
});
