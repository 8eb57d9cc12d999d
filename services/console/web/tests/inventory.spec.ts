/** Where a node is, which of its parts failed, and what becomes of it when it goes. */

import { button, fillIn, submit } from "./support/forms";
import { incidentOf, XID_79 } from "./support/incidents";
import { api, type Gauge, items, newCluster } from "./support/server";
import { checkPage, expect, signInAs, test } from "./support/test";

const card = (node: string, gpu: number): Gauge => [
  "DCGM_FI_DEV_GPU_TEMP",
  { Hostname: node, gpu: String(gpu), UUID: `GPU-${node}-${gpu}`, modelName: "NVIDIA H100 PCIe" },
  50,
];
const minutesAgo = (...minutes: number[]) => minutes.map((each) => Date.now() - each * 60_000);

test("an incident shows its labels and every failed part, and its node shows its labels", async ({
  page,
}) => {
  const cluster = await newCluster("racks");
  await api(`/api/clusters/${cluster.id}`, { labels: { region: "eu" } }, "PATCH");
  const labels = { node: "n1", label_rack: "r7", label_switch: "leaf-2" };
  await cluster.metrics([["kube_node_labels", labels, 1], card("n1", 0)], minutesAgo(0));
  for (const drive of [0, 1])
    await cluster.kernel(
      "n1",
      `[9${drive}.000001] nvme nvme${drive}: controller is down; will reset: CSTS=0xffffffff, PCI_STATUS=0xffff`,
    );
  await page.goto(`/incidents/${(await incidentOf(cluster.id, ({ kind }) => kind === "nvme")).id}`);
  const facts = page.getByRole("region", { name: /^Incident #/ });
  for (const text of ["Partsnvme0, nvme1", "rack=r7", "switch=leaf-2", "region=eu"])
    await expect(facts).toContainText(text);
  await facts.getByRole("link", { name: "n1" }).click();
  await expect(page.getByText(/^Last heard/)).toContainText(/rack=r7.*switch=leaf-2/);
});

test("a retired cluster's incident is closed, and does not read as repaired", async ({ page }) => {
  const cluster = await newCluster("retired");
  await cluster.kernel("n1", XID_79);
  const { id } = await incidentOf(cluster.id);
  await api(`/api/clusters/${cluster.id}`, { state: "retired" }, "PATCH");
  await page.goto(`/incidents/${id}`);
  const verdict = page.getByRole("region", { name: "Verdict" });
  await expect(verdict).toContainText("It was not repaired");
  await expect(page.locator('main [data-tone="good"]').or(button(page, "Reopen"))).toHaveCount(0);
  await page.goto(`/incidents?cluster=${cluster.id}`);
  await expect(page.getByRole("row", { name: `#${id} ` })).toContainText("Closed, not repaired");
  await expect(page.getByRole("row", { name: `#${id} ` })).not.toContainText("Resolved");
});

test("coverage says when a source was last seen, once it has stopped", async ({ page }) => {
  const cluster = await newCluster("stopped");
  await cluster.metrics([card("n1", 0)], minutesAgo(61, 60));
  await page.goto(`/onboarding/${cluster.id}`);
  await expect(page.getByRole("table", { name: "Coverage" }).locator("tbody tr").first()).toContainText(
    /Stale.*Last seen 1 h/,
  );
});

test("an operator removes a GPU and a node that have gone, but not one that reports", async ({ page }) => {
  const cluster = await newCluster("removal");
  await cluster.metrics([card("gone", 0), card("live", 0), card("live", 1)], minutesAgo(11, 10));
  await cluster.metrics([card("live", 0)], minutesAgo(0));
  const nodes = async () =>
    (await items<{ name: string }>(`/api/nodes?cluster=${cluster.id}`)).map(({ name }) => name);
  await expect.poll(nodes).toEqual(["gone", "live"]);
  const path = `/clusters/${cluster.id}/nodes`;
  const gpus = page.getByRole("table", { name: "GPUs" }).getByRole("link");

  await signInAs(page, "operator");
  await page.goto(`${path}/live`);
  await expect(gpus).toHaveText(["GPU 0", "GPU 1"]);
  await button(page, "Remove node").click();
  await fillIn(page, {}, "Mark as removed");
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("it is still there");
  await button(page, "Cancel").click();

  await gpus.last().click();
  await button(page, "Remove GPU").click();
  await expect(page.getByRole("dialog")).toContainText(/GPU 1 of live.*its open incidents resolve/);
  await submit(page, {}, "Mark as removed");
  await expect(gpus).toHaveText(["GPU 0"]);

  await page.goto(`${path}/gone`);
  await button(page, "Remove node").click();
  await checkPage(page, "remove-node");
  await submit(page, {}, "Mark as removed");
  await expect(page).toHaveURL(`/clusters/${cluster.id}`);
  await expect.poll(nodes).toEqual(["live"]);

  await signInAs(page, "viewer");
  await page.goto(`${path}/live`);
  await expect(gpus).toHaveCount(1);
  await expect(button(page, "Remove node")).toHaveCount(0);
});
