/** Slurm's jobs, which have no pods and no kube-state-metrics. */

import { expectFigures, expectLegends, expectRows, fixedRange, panel } from "./support/panels";
import { type Gauge, type Labels, newCluster } from "./support/server";
import { checkPage, expect, signInAs, test } from "./support/test";

const CLUSTER = "sim-ember-slurm";

test("from a Slurm job to the node that stalled it, its incident, and back", async ({ page }) => {
  const culprit = `${CLUSTER}-gpu-001`;
  await signInAs(page, "viewer", "sim-ember");
  await page.goto("/jobs?contains=climate");
  await expect(page.getByRole("row", { name: "slurm/4711" })).toContainText(
    "user sim-user, account climate, partition h100",
  );
  await page.getByRole("link", { name: "slurm/4711" }).click();
  await expect(page.getByText("Slurm job, 16 GPUs, user sim-user")).toBeVisible();
  await page.getByText("Restart without this node").click();
  await expect(page.getByRole("group", { name: "Node exclusion for sbatch" })).toHaveText(
    `--exclude=${culprit}`,
  );
  await expectFigures(page, { Nodes: "2", "Active GPUs": "16 of 16" });
  await expect((await panel(page, "Drained Nodes")).getByRole("listitem")).toHaveCount(2);
  await checkPage(page, "slurm-job");
  await expect(page.getByRole("main")).not.toContainText(/\bpods?\b|kube|No data|Nothing here/i);

  await (await panel(page, "Alerts")).getByRole("link", { name: "Fabric port fault" }).first().click();
  const job = `/jobs/${CLUSTER}/slurm/4711`;
  for (const name of [/^Incident #/, "Affected jobs"]) {
    const link = page.getByRole("region", { name }).getByRole("link", { name: "slurm/4711" });
    await expect(link).toHaveAttribute("href", job);
  }

  await page.goto(`/clusters/${CLUSTER}/nodes/${CLUSTER}-gpu-000`);
  await expectFigures(page, { "GPU Mode": "Slurm", "Allocated GPUs": "8 of 8" });
  await expect(page.getByRole("link", { name: "slurm/4711" }).first()).toHaveAttribute("href", job);
  await checkPage(page, "slurm-node");
  await expect(page.getByRole("main")).not.toContainText("kube");
  await expect(page.locator('a[href*="/pods/"]')).toHaveCount(0);
});

test("each sender's label gives a job its own cards, and a free card is not allocated", async ({ page }) => {
  const [cluster, { end, range }] = [await newCluster("slurm"), fixedRange(5)];
  const dcgm = (node: string, gpu: string, busy: number, job: Labels): Gauge[] => {
    const labels = { Hostname: node, gpu, UUID: `GPU-${node}-${gpu}`, ...job };
    return [
      ["DCGM_FI_DEV_GPU_UTIL", labels, busy],
      ["DCGM_FI_DEV_FB_USED", labels, 1024],
      ["DCGM_FI_DEV_FB_FREE", labels, 1024],
    ];
  };
  const amd = { hostname: "b", gpu_id: "0", gpu_uuid: "GPU-b-0", job_id: "7" };
  const agent = { node: "c", gpu: "0", UUID: "GPU-c-0", slurm_job_id: "7" };
  await cluster.metrics(
    [
      ...dcgm("a", "0", 10, { hpc_job: "7" }),
      ...dcgm("a", "1", 99, { hpc_job: "77" }),
      ...dcgm("a", "2", 0, { hpc_job: "0" }),
      ...dcgm("free", "0", 0, { job_id: "7" }),
      ["gpu_gfx_activity", amd, 20],
      ["gpu_used_vram", amd, 1024],
      ["gpu_total_vram", amd, 2048],
      ["fleetwatch_gpu_utilization_percent", agent, 30],
      ["fleetwatch_gpu_memory_used_bytes", agent, 2 ** 30],
      ["fleetwatch_gpu_memory_free_bytes", agent, 2 ** 30],
    ],
    Array.from({ length: 11 }, (_, step) => end - (10 - step) * 30_000),
  );
  // A second card of job 7 on this node has been silent for a quarter of an hour.
  await cluster.metrics(dcgm("a", "3", 10, { hpc_job: "7" }), [end - 900_000]);
  await page.goto(`/clusters/${cluster.id}/nodes/free?${range}`);
  await expectFigures(page, { "Allocated GPUs": "0 of 1" });
  await page.goto(`/clusters/${cluster.id}?${range}`);
  await expectFigures(page, {
    "Total GPU Nodes": "4",
    "Allocated GPUs": "5 of 7",
    "Allocated GPU Memory": "10 GiB of 14 GiB",
  });
  await expect(page.getByRole("heading", { name: "Slurm Job Details" })).toBeVisible();
  await expectRows(page, "Slurm Job Details", [
    ["7", "a", "2", "1 GiB"],
    ["7", "b", "1", "1 GiB"],
    ["7", "c", "1", "1 GiB"],
    ["77", "a", "1", "1 GiB"],
  ]);
  await expect(page.getByRole("heading", { name: "GPU Pod Details" })).toHaveCount(0);
  await page.getByRole("link", { name: "7", exact: true }).first().click();
  await expectFigures(page, { Nodes: "3", "Active GPUs": "3 of 4" });
  await expectLegends(page, { "GPU Core Utilization": ["a GPU 0 10%", "b GPU 0 20%", "c GPU 0 30%"] });
});
