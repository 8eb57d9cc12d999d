/** The exported dashboards. Grafana itself does not run here: these tests fill in variables as it does. */

import { readFileSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "@playwright/test";

import { grafanaFiles } from "../src/panels/grafana";
import { env, type Labels } from "./support/server";

const FOLDER = join(import.meta.dirname, "../../../../deploy/grafana/dashboards");
const AGENT_ONLY = { cluster: "sim-aurora-serve", node: "sim-aurora-serve-gpu-000", gpu: "3" };
const SLURM = { cluster: "sim-ember-slurm", node: "sim-ember-slurm-gpu-000" };
/** Each query must find data under one of its dashboard's choices of variables. */
const CHOICES: Record<string, Labels[]> = {
  "cluster.json": [{ cluster: "sim-dune-shared", pool: "v100-shared" }, { cluster: SLURM.cluster }],
  "node.json": [{ cluster: "sim-dune-shared", node: "sim-dune-shared-gpu-002" }, AGENT_ONLY, SLURM],
  "gpu.json": [{ cluster: "sim-ember-amd", node: "sim-ember-amd-gpu-000", gpu: "3" }, AGENT_ONLY],
  "pod.json": [{ cluster: "sim-aurora-train", namespace: "research", pod: "llm-pretrain-master-0" }],
  "job.json": [{ cluster: "sim-aurora-train", namespace: "research", workload: "llm-pretrain" }],
  "slurm-job.json": [{ cluster: SLURM.cluster, slurm_job: "4711" }],
};
/** These may rightly be empty. */
const MAY_BE_EMPTY = /^(BAR1|Latest Xids|Node conditions|NFS Avg Write|GPU Pod Details|Alerts)/;
/** The demo's Slurm job hangs. */
const STOPS_IN_A_HANG = /^(NCCL|NFS Av.* (Time|Node)$)/;

interface Model {
  templating: { list: { name: string; type: string; query: string }[] };
  panels: { title: string; type: string; targets?: { expr: string }[] }[];
}

async function run(api: "prometheus" | "loki", query: string): Promise<Labels[]> {
  const route = api === "loki" ? "query_range" : "query";
  const response = await fetch(`${env("FLEETWATCH_URL")}/${api}/api/v1/${route}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${env("FLEETWATCH_TOKEN")}` },
    body: new URLSearchParams({ query }),
  });
  expect(response.ok, await response.clone().text()).toBe(true);
  const { data } = (await response.json()) as { data: { result: { metric: Labels }[] } };
  return data.result.map(({ metric }) => metric);
}

/** The titles of the panels with a query that finds nothing. */
async function emptyPanels(text: string, choices: Labels): Promise<string[]> {
  const { templating, panels } = JSON.parse(text) as Model;
  const values: Labels = { __range: "600s", __interval: "60s" };
  const filled = (query: string) =>
    query.replace(/\$([a-z_]+)/g, (_, variable: string) => {
      const value = values[variable];
      if (value === undefined) throw new Error(`$${variable} is used before it is defined`);
      return value;
    });
  for (const variable of templating.list) {
    if (variable.type === "constant") {
      values[variable.name] = variable.query;
      continue;
    }
    const found = await run("prometheus", filled(variable.query.replace(/^query_result/, "")));
    const [options, choice] = [found.map((labels) => Object.values(labels)[0]), choices[variable.name]];
    expect(options, variable.name).toContain(choice ?? options[0] ?? "an option");
    values[variable.name] = choice ?? `(${options.join("|")})`;
  }
  const empty = new Set<string>();
  for (const { title, type, targets = [] } of panels) {
    for (const { expr } of targets) {
      const found = await run(type === "logs" ? "loki" : "prometheus", filled(expr));
      if (found.length === 0 && !MAY_BE_EMPTY.test(title)) empty.add(title);
    }
  }
  return [...empty];
}

const FILES = new Map(grafanaFiles());

for (const [name, text] of FILES) {
  test(`${name} is up to date, and its variables and queries find the demo's data`, async () => {
    expect(readFileSync(join(FOLDER, name), "utf8") === text, "run `npm run grafana`").toBe(true);
    const each = await Promise.all((CHOICES[name] ?? [{}]).map((choices) => emptyPanels(text, choices)));
    const empty = each.reduce((titles, other) => titles.filter((title) => other.includes(title)));
    expect(empty.filter((title) => name !== "slurm-job.json" || !STOPS_IN_A_HANG.test(title))).toEqual([]);
  });
}

test("a cluster with the agent and no exporter fills the cluster, node and GPU dashboards", async () => {
  const empty = (name: string, choices: Labels) => emptyPanels(FILES.get(name) ?? "", choices);
  expect(await empty("cluster.json", { cluster: AGENT_ONLY.cluster })).toEqual(["Slurm Job Details"]);
  expect(await empty("node.json", AGENT_ONLY)).toEqual(["Allocated Computing Power", "Slurm Job Details"]);
  expect(await empty("gpu.json", AGENT_ONLY)).toEqual([]);
});
