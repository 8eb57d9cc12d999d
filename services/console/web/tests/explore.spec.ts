/** Asking questions of metrics, logs, events and traces. */

import { randomBytes } from "node:crypto";

import type { Page } from "@playwright/test";

import { button, exported } from "./support/forms";
import { attributes, type Gauge, type Labels, newCluster } from "./support/server";
import { checkPage, expect, test } from "./support/test";

const MARKUP = '<img src=x onerror="alert(1)">';
const nanos = (ms: number) => `${ms}000000`;
const matching = (page: Page) => page.getByRole("list", { name: "Matching lines" }).getByRole("listitem");

function logs(resource: Labels, lines: [time: number, body: string, level?: string][]) {
  const logRecords = lines.map(([time, stringValue, severityText]) => ({
    timeUnixNano: nanos(time),
    body: { stringValue },
    severityText,
  }));
  return { resourceLogs: [{ resource: { attributes: attributes(resource) }, scopeLogs: [{ logRecords }] }] };
}

test("PromQL is completed, run and exported, and a drag opens the node's logs", async ({ page }) => {
  await page.goto("/explore/metrics");
  const editor = page.getByRole("textbox", { name: "PromQL query" });
  await editor.pressSequentially("DCGM_FI_DEV_GPU_TE");
  await page.getByRole("option", { name: /^DCGM_FI_DEV_GPU_TEMP(?!_)/ }).click();
  await editor.pressSequentially('{cluster="sim-bor');
  await page.getByRole("option", { name: "sim-borealis" }).click();
  await editor.press("Enter");
  await expect(page.getByRole("table", { name: "Series" })).toContainText('cluster="sim-borealis"');
  expect(new URL(page.url()).searchParams.get("query")).toBe('DCGM_FI_DEV_GPU_TEMP{cluster="sim-borealis"}');
  await checkPage(page, "metrics");

  await editor.fill("sum(");
  await button(page, "Run").click();
  await expect(page.getByRole("alert")).toBeVisible();

  const cluster = await newCluster("metrics");
  const end = Math.floor(Date.now() / 60_000) * 60_000;
  const peak = end - 5 * 60_000;
  await cluster.metrics(
    [
      ["queue", { node: "calm", note: MARKUP }, 1.25],
      ["queue", { node: "busy" }, (seconds) => (seconds * 1000 === peak ? 90 : 2)],
      ["load", { instance: "10.0.0.7:9100" }, 1],
      ["node_uname_info", { instance: "10.0.0.7:9100", nodename: "calm" }, 1],
      ...Array.from({ length: 61 }, (_, shard): Gauge => ["shards", { shard: String(shard) }, 1]),
    ],
    Array.from({ length: 11 }, (_, back) => end - (10 - back) * 60_000),
  );
  await cluster.send("logs", logs({ "k8s.node.name": "busy" }, [[peak, "the cause"]]));
  await cluster.send("logs", logs({ "k8s.node.name": "calm" }, [[peak, "unrelated"]]));

  const run = (metric: string) =>
    page.goto(
      `/explore/metrics?query=${encodeURIComponent(`${metric}{cluster="${cluster.id}"}`)}&from=${end - 600_000}&to=${end}`,
    );
  await run("queue");
  await expect(page.getByRole("row", { name: "calm" })).toContainText(/<img src=x .*1\.25$/);
  await expect(page.locator("main img")).toHaveCount(0);
  expect(await exported(page)).toContain('node=""busy""}",2\r\n');

  const expectDragToFind = async (node: string, line: RegExp) => {
    await expect(page.getByRole("link", { name: "Logs at spike" })).toHaveAttribute(
      "href",
      new RegExp(`node=${node}&`),
    );
    const plot = page.getByRole("figure", { name: "Result" }).locator(".u-over");
    const { width } = (await plot.boundingBox()) ?? { width: 0 };
    await plot.hover({ position: { x: 0.4 * width, y: 50 } });
    await page.mouse.down();
    await plot.hover({ position: { x: 0.6 * width, y: 50 } });
    await page.mouse.up();
    await expect(page.getByLabel("Node", { exact: true })).toHaveValue(node);
    await expect(matching(page)).toHaveText([line]);
  };
  await expectDragToFind("busy", /the cause$/);
  await run("load");
  await expectDragToFind("calm", /unrelated$/);
  await run("shards");
  await expect(page.getByText("draws only the first 60 of 61 series")).toBeVisible();
});

test("logs are searched, counted, seen in context and followed, and stay text", async ({ page }) => {
  const cluster = await newCluster("logs");
  const node = '=cmd|"x"}';
  const pod = { "k8s.node.name": node, "k8s.namespace.name": "ml", "k8s.pod.name": "trainer-0" };
  const now = Date.now();
  await cluster.send("logs", logs({ ...pod, "k8s.pod.name": "other" }, [[now - 20_500, "another pod"]]));
  await cluster.send(
    "logs",
    logs(pod, [
      [now - 30_000, "before"],
      [now - 20_000, `=SUM(A1) NCCL (failed) ${MARKUP}`, "error"],
      [now - 10_000, "\u001b[32mafter\u001b[0m"],
    ]),
  );
  const lines = matching(page);
  await page.goto(`/explore/logs?cluster=${cluster.id}&node=${encodeURIComponent(node)}`);
  await expect(lines).toHaveText([/after$/, /NCCL/, /another pod$/, /before$/]);
  await expect(page.getByText("4 in all")).toBeVisible();

  await page.getByLabel("Text to find").fill("nccl (");
  await page.keyboard.press("Enter");
  await expect(page.getByText("No lines match in this range")).toBeVisible();
  await page.getByLabel("Ignore case").check();
  await expect(lines).toContainText([MARKUP]);
  await expect(lines.locator("mark")).toHaveText("NCCL (");
  await expect(page.getByText("1 in all")).toBeVisible();
  expect(await exported(page)).toContain(`"'=cmd|""x""}","ml","trainer-0","error","'=SUM(A1) NCCL`);

  await lines.locator("summary").click();
  await button(page, "Show context").click();
  const context = page.getByRole("list", { name: "Context" });
  await expect(context.getByRole("listitem")).toHaveText([/before$/, /NCCL/, /after$/]);
  await expect(context.locator("[aria-current]")).toContainText("NCCL");
  await checkPage(page, "log-context");
  await expect(page.locator("main img")).toHaveCount(0);
  await page.keyboard.press("Escape");

  await button(page, "Edit as LogQL").click();
  await page.getByLabel("LogQL query").fill(`{cluster="${cluster.id}"} |= `);
  await page.keyboard.press("Enter");
  const complaint = await page.getByRole("alert").textContent();
  await button(page, "Live tail").click();
  await expect(page.getByRole("region", { name: "Newest first" })).toBeHidden();
  await expect(page.getByRole("alert")).toHaveText(complaint ?? "a complaint");
  await expect(page.getByText("Trying again")).toBeHidden();
  await page.getByLabel("LogQL query").fill(`{cluster="${cluster.id}"} |= "tick"`);
  await page.keyboard.press("Enter");
  await expect(page.getByText("Following")).toBeVisible();
  await cluster.send(
    "logs",
    logs(pod, [
      [Date.now(), "tock"],
      [Date.now(), `tick ${MARKUP}`],
    ]),
  );
  await expect(lines).toContainText([`tick ${MARKUP}`]);
  await expect(lines).toHaveCount(1);
  await expect(page.locator("main img")).toHaveCount(0);
});

test("a search counts only its range, reads through colours, and keeps what is typed or open", async ({
  page,
}) => {
  const cluster = await newCluster("counts");
  const end = Math.floor(Date.now() / 60_000 - 1) * 60_000;
  const at = (seconds: number) => end - seconds * 1000;
  const stream = (labels: Labels, lines: [number, string, Labels?][]) => ({
    stream: labels,
    values: lines.map(([time, ...rest]) => [nanos(time), ...rest]),
  });
  const steps = Array.from({ length: 900 }, (_, step): [number, string] => [at(900 - step), `step ${step}`]);
  await cluster.send("loki", {
    streams: [
      stream({ app: "train" }, steps),
      // Its labels include all of the first stream's, and `pod` is metadata in the third.
      stream({ app: "train", pod: "p" }, [[at(450.5), "\u001b[31mNCCL\u001b[0m timeout"]]),
      stream({ app: "other" }, [
        [at(1000), "first"],
        [at(999), "second", { pod: "p" }],
      ]),
    ],
  });
  const [lines, search] = [matching(page), `/explore/logs?cluster=${cluster.id}`];
  // One line a second, and no range begins or ends on a round step.
  for (const [from, to, count] of [
    [at(67), at(7), 60],
    [at(7200), at(843), 59],
    [at(20 * 86_400), at(841), 61],
  ]) {
    await page.goto(`${search}&from=${from}&to=${to}`);
    await expect(page.getByText(`${count} in all`)).toBeVisible();
    await expect(lines).toHaveCount(count ?? 0);
  }

  const context = page.getByRole("list", { name: "Context" }).getByRole("listitem");
  const showContext = async (text: string) => {
    await page.goto(`${search}&contains=${text}`);
    await lines.locator("summary").click();
    await button(page, "Show context").click();
  };
  await showContext("second");
  await expect(context).toHaveText([/first$/, /second$/]);
  await showContext("step 450");
  await expect(context).toHaveText(steps.slice(425, 476).map(([, text]) => new RegExp(`${text}$`)));
  for (const seen of [page.getByRole("heading", { name: "Context" }), page.locator("dialog [aria-current]")])
    await expect(seen).toBeInViewport();

  await page.goto(`${search}&contains=NCCL timeout`);
  await expect(lines.locator("mark")).toHaveText("NCCL timeout");
  expect(await exported(page)).toContain(',"NCCL timeout"\r\n');
  await page.getByLabel("Warnings and errors").check();
  await expect(page.getByText("Lines whose sender gave no level are left out")).toBeVisible();

  await page.getByLabel("Text to find").fill("unsent");
  await button(page, "Edit as LogQL").click();
  await expect(page.getByLabel("LogQL query")).toHaveValue(/\|= "unsent"/);
  await page.getByLabel("LogQL query").fill("{half written");
  await button(page, "Back to filters").click();
  await expect(page.getByLabel("Text to find")).toHaveValue("unsent");
  await button(page, "Edit as LogQL").click();
  await expect(page.getByLabel("LogQL query")).toHaveValue("{half written");

  await page.clock.install();
  await page.goto(search);
  await lines.first().locator("summary").click();
  const flood = Array.from({ length: 150 }, (_, line): [number, string] => [end + line, `flood ${line}`]);
  await cluster.send("loki", { streams: [stream({ app: "train" }, flood)] });
  await page.clock.fastForward(15_000);
  await expect(lines.first()).toContainText(/step 899.*Newer lines wait/);
  await lines.first().locator("summary").click();
  await expect(lines.first()).toContainText("flood 149");
});

test("a node is found under each name that its shippers give it", async ({ page }) => {
  const cluster = await newCluster("names");
  const now = Date.now();
  await cluster.send("logs", logs({ "k8s.node.name": "n1" }, [[now - 2000, "by OTLP"]]));
  const streams = ["n1", "n2"].map((node) => ({
    stream: { node },
    values: [[nanos(now - 1000), `by Promtail ${node}`]],
  }));
  await cluster.send("loki", { streams });
  await page.goto(`/explore/logs?cluster=${cluster.id}&node=n1`);
  await expect(matching(page)).toHaveText([/by Promtail n1$/, /by OTLP$/]);
});

test("the demo's logs and events, and from a line to its trace", async ({ page }) => {
  await page.goto("/explore/events?from=now-6h");
  const events = page.getByRole("list", { name: "Matching events" }).getByRole("listitem");
  await expect(events.filter({ hasText: "Normal " }).first()).toBeVisible();
  await checkPage(page, "events");
  await page.getByLabel("Warnings only").check();
  await expect(events.first()).toContainText("Warning ");
  await expect(events.filter({ hasText: "Normal " })).toHaveCount(0);

  await page.goto("/explore/logs?cluster=sim-borealis&contains=NVRM&from=now-6h");
  await page.getByRole("list", { name: "Matching lines" }).locator("summary").first().click();
  await checkPage(page, "logs");

  await page.goto(`/explore/logs?contains=trace_id&from=now-1h&to=${Date.now() - 60_000}`);
  await page.getByRole("list", { name: "Matching lines" }).locator("summary").first().click();
  await page.getByRole("link", { name: "Open trace" }).click();
  await page.getByRole("list", { name: "Spans" }).getByText("generate").click();
  await checkPage(page, "trace");
  await page.getByRole("navigation", { name: "Breadcrumb" }).getByRole("link").click();
  await expect(page.getByRole("table", { name: "Traces" })).toContainText("POST /v1/completions");
  await checkPage(page, "traces");
});

test("a waterfall places each span, even one without a parent or in a cycle", async ({ page }) => {
  const cluster = await newCluster("traces");
  const [traceId, start] = [randomBytes(16).toString("hex"), Date.now() - 60_000];
  const span = (id: number, parent: number, name: string, from: number, to: number) => ({
    traceId,
    spanId: String(id).repeat(16),
    parentSpanId: parent ? String(parent).repeat(16) : "",
    name,
    startTimeUnixNano: nanos(start + from),
    endTimeUnixNano: nanos(start + to),
  });
  const spans = [
    span(1, 0, "request", 0, 1000),
    { ...span(2, 1, MARKUP, 500, 750), status: { code: 2, message: "out of memory" } },
    span(3, 1, "queue", 100, 200),
    span(4, 3, "late child", 900, 950),
    span(5, 9, "orphan", 50, 60),
    span(6, 6, "own parent", 10, 20),
  ];
  const resource = { attributes: attributes({ "service.name": "api" }) };
  await cluster.send("traces", { resourceSpans: [{ resource, scopeSpans: [{ spans }] }] });
  await page.goto(`/explore/traces?cluster=${cluster.id}&failed=1&longer=500ms`);
  await page.getByRole("link", { name: "request" }).click();

  const rows = page.getByRole("list", { name: "Spans" }).locator("summary");
  await expect(rows).toContainText(["request", "queue", "late child", MARKUP, "orphan", "own parent"]);
  await expect(rows.nth(3)).toContainText(/^Error.*250 ms$/);
  await expect(rows.nth(3).locator("i")).toHaveAttribute("style", /margin-left: 50%; width: 25%/);
  await rows.nth(3).click();
  await expect(page.getByText("out of memory")).toBeVisible();
  await expect(page.locator("main img")).toHaveCount(0);
});

test("a trace's durations keep their seconds, and its logs are found by field and by text", async ({
  page,
}) => {
  const cluster = await newCluster("long-trace");
  const [traceId, start] = [`00${randomBytes(15).toString("hex")}`, Date.now() - 180_000];
  const spans = [119, 61].map((seconds, index) => ({
    traceId,
    spanId: String(index + 1).repeat(16),
    parentSpanId: index ? "1".repeat(16) : "",
    name: index ? "child" : "root",
    startTimeUnixNano: nanos(start),
    endTimeUnixNano: nanos(start + seconds * 1000),
  }));
  const logRecords = [
    { traceId, body: { stringValue: "in its field" } },
    { body: { stringValue: `in its text: ${traceId}` } },
    { traceId, body: { stringValue: `in both: ${traceId}` } },
    { traceId: "ab".repeat(16), body: { stringValue: "of another" } },
  ].map((record, index) => ({ ...record, timeUnixNano: nanos(start + index) }));
  await Promise.all([
    cluster.send("traces", { resourceSpans: [{ scopeSpans: [{ spans }] }] }),
    cluster.send("logs", { resourceLogs: [{ scopeLogs: [{ logRecords }] }] }),
  ]);
  await page.goto(`/explore/traces?cluster=${cluster.id}`);
  await expect(page.getByRole("row", { name: "root" })).toContainText(/21 min 59 s$/);
  await page.getByRole("link", { name: "root" }).click();
  await expect(page.getByRole("list", { name: "Spans" }).locator("summary")).toContainText([
    "1 min 59 s",
    "1 min 1 s",
  ]);
  const lines = page.getByRole("region", { name: "Logs that name this trace" }).getByRole("listitem");
  await expect(lines).toContainText(["in both", "in its text", "in its field"]);
  await expect(lines).toHaveCount(3);
});
