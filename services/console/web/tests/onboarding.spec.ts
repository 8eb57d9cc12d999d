/** The onboarding engineer's job, from registering a cluster to its first page. */

import { randomInt } from "node:crypto";
import { gunzipSync } from "node:zlib";

import { allows } from "../src/pages/onboarding/allowlist";
import { button, downloaded, fillIn, submit } from "./support/forms";
import { api, attributes, type Gauge, newCluster, push, unique } from "./support/server";
import { checkPage, expect, signInAs, test } from "./support/test";
import { startWebhook } from "./support/webhook";

/** Two customers cannot share an address, so each run has its own. */
const freshAddress = () => `127.61.${randomInt(256)}.${randomInt(1, 255)}`;

function memoryOf(node: string, claim: string) {
  const dataPoints = ["0", "1"].map((gpu) => ({
    attributes: attributes({ Hostname: node, gpu, UUID: `GPU-${claim}-${gpu}`, modelName: "NVIDIA H100" }),
    timeUnixNano: `${Date.now()}000000`,
    asDouble: 1,
  }));
  const metrics = ["DCGM_FI_DEV_FB_USED", "DCGM_FI_DEV_GPU_TEMP"].map((name) => ({
    name,
    gauge: { dataPoints },
  }));
  return {
    resourceMetrics: [
      { resource: { attributes: attributes({ customer: claim }) }, scopeMetrics: [{ metrics }] },
    ],
  };
}

test("register, install, allow the refused address, check coverage and rehearse", async ({ page }) => {
  const [id, customer, address] = [unique("new"), unique("acme"), freshAddress()];
  await page.goto("/onboarding");
  await button(page, "Add cluster").click();
  const fields = { Identifier: id, Customer: customer, State: "observing" };
  await fillIn(page, { ...fields, "Egress addresses": "not-an-address" }, "Add cluster");
  await expect(page.getByRole("alert")).toContainText("not-an-address");
  await submit(page, { "Egress addresses": "" }, "Add cluster");
  await expect(page.getByRole("region", { name: "Register" })).toContainText(customer);

  await page.getByLabel("Shipper", { exact: true }).selectOption("promtail");
  await expect(page.getByRole("group", { name: "shipper settings" })).toContainText("/loki/api/v1/push");
  await page.getByText("What leaves the cluster, for").click();
  await expect(page.getByText("Its pod is privileged")).toBeVisible();
  await page.getByLabel("GPU vendor").selectOption("amd");
  const bundle = gunzipSync(await downloaded(page, button(page, "Download bundle"))).toString();
  expect(bundle).toContain(`fleetwatch-${id}/install.sh`);
  expect(bundle).toMatch(/^GPU_VENDOR=.?amd/m);
  const headers = { Authorization: `Bearer ${/eyJ[\w-]+\.[\w-]+\.[\w-]+/.exec(bundle)?.[0] ?? ""}` };

  const metrics = page.getByRole("group", { name: "Metrics", exact: true });
  const ship = () => push("metrics", memoryOf("gpu-1", id), address, headers);
  await expect(metrics).toContainText("Waiting");
  await expect.poll(ship).toBe(503);
  await expect(page.getByRole("table", { name: "Refusals" })).toContainText(address);
  await checkPage(page, "setup-refused");
  await button(page, `Allow ${address}`).first().dblclick();
  await expect(page.getByRole("table", { name: "Refusals" })).toContainText("Allowed now");
  expect(await api(`/api/clusters/${id}`)).toMatchObject({ allow: [`${address}/32`] });
  const range = address.replace(/\d+$/, (last) => `${Number(last) & ~1}/31`);
  await api(`/api/clusters/${id}`, { allow: [range] }, "PATCH");
  await expect(page.getByRole("region", { name: "Register" })).toContainText(range);
  await expect(button(page, `Allow ${address}`)).toHaveCount(0);
  await expect.poll(ship).toBe(200);
  await expect(metrics).toContainText(new RegExp(`Arriving.*from ${address}`));
  await expect(page.getByRole("group", { name: "Logs" })).toContainText("Waiting");

  await page.getByLabel("Show those too").check();
  const coverage = page.getByRole("table", { name: "Coverage" });
  await expect(coverage.getByRole("row", { name: "Missing and hot GPUs" })).toContainText("Covered", {
    timeout: 90_000,
  });
  const verdict = page.getByRole("group", { name: "Would a fault page" });
  await expect(page.getByRole("group", { name: "GPU metrics" })).toContainText("From 1 of 1 nodes");
  await expect(page.getByRole("group", { name: "Kernel lines" })).toContainText("Waiting");
  await expect(verdict).toContainText(/may not page.*Kernel lines.*not live yet/);
  await expect(coverage.getByRole("row", { name: "Uncorrectable memory errors" })).toContainText(
    /^Missing.*dcgm-exporter/,
  );
  await page.getByText("The merged field list").click();
  await expect(page.getByRole("group", { name: "dcgm-exporter's fields" })).toContainText(
    "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL",
  );
  await expect(page.getByRole("region", { name: "Check the hardware" })).toContainText(
    /2: 1 node with 2.*NVIDIA H100/,
  );

  const hook = await startWebhook();
  await api("/api/receivers", { name: id, kind: "webhook", url: hook.url, matchers: [`cluster=${id}`] });
  const rehearsal = page.getByRole("region", { name: "Test paging" });
  await expect(rehearsal).toContainText("pages nobody");
  await button(page, "Go live").click();
  await expect(rehearsal).not.toContainText("pages nobody");
  await button(page, "Send test fault").click();
  await expect(rehearsal).toContainText(`Delivered to ${id}: HTTP 200`);
  expect(hook.bodies.join()).toContain('"test":"true"');
  await api(`/api/receivers/${id}`, undefined, "DELETE");
});

test("a stranger's claim stays text, and its address can be given to a cluster", async ({ page }) => {
  const [id, address, claim] = [unique("nat"), freshAddress(), "<img src=x>"];
  await api("/api/clusters", { id });
  expect(await push("metrics", memoryOf("gpu-1", claim), address, { "X-Scope-OrgID": claim })).toBe(403);
  await page.goto("/onboarding");
  const row = page.getByRole("table", { name: "Refusals" }).getByRole("row", { name: address });
  await expect(row).toContainText(claim);
  await expect(page.locator("main img")).toHaveCount(0);
  await checkPage(page, "onboarding");
  await button(row, "Allow for…").click();
  await submit(page, { Cluster: id }, "Allow");
  await expect(page.getByRole("region", { name: "Register" })).toContainText(`${address}/32`);
  await page.goto("/onboarding");
  await expect(row).toContainText(`Allowed now, for ${id}`);
  await expect(button(row, "Allow for…")).toHaveCount(0);
});

test("a customer reads its own cluster's coverage, and is offered no change", async ({ page }) => {
  await page.goto("/onboarding/sim-borealis");
  await expect(page.getByRole("region", { name: "Check the hardware" })).toContainText("3 nodes with");
  await checkPage(page, "setup");
  await signInAs(page, "viewer", "sim-borealis");
  await page.goto("/onboarding");
  await expect(page.getByRole("table", { name: "Clusters" }).getByRole("link")).toHaveText(["sim-borealis"]);
  await page.getByRole("link", { name: "sim-borealis" }).click();
  await expect(page.getByRole("group", { name: "Metrics", exact: true })).toContainText("Arriving");
  await expect(page.getByRole("button", { name: /Edit|Download|Issue|Send/ })).toHaveCount(0);
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("the node on which a fault would not page keeps its name", async ({ page }) => {
  const [cluster, node] = [await newCluster("unpaged"), "gpu_rack-gpu-1"];
  const card = (Hostname: string): Gauge => [
    "DCGM_FI_DEV_GPU_TEMP",
    { Hostname, gpu: "0", UUID: `GPU-${Hostname}` },
    40,
  ];
  await api(`/api/clusters/${cluster.id}`, { state: "live" }, "PATCH");
  await cluster.metrics([card(node), card("other")], [Date.now()]);
  await api("/api/silences", { matchers: [`cluster=${cluster.id}`, `node=${node}`], duration: "10m" });
  await page.goto(`/onboarding/${cluster.id}`);
  await expect(page.getByRole("group", { name: "Would a fault page" })).toContainText(`On ${node}`, {
    timeout: 90_000,
  });
});

test("an address is allowed by any range that holds it", () => {
  const cluster = { id: "a", allow: ["203.0.113.16/28", "2001:db8:0:10::/60", "::1/128"] };
  const inside = ["203.0.113.31", "2001:db8:0:1f::5", "::1"];
  const outside = ["203.0.113.32", "2001:db8:0:20::5", "2001:db8::10", "32.1.13.184"];
  expect([...inside, ...outside].filter((address) => allows(cluster, address))).toEqual(inside);
});
