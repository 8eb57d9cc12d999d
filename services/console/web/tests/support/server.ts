/** The running demo, reached without a browser. */

import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";

import { expect } from "@playwright/test";

export function env(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set`);
  return value;
}

/** Calls the API as an admin. The call must succeed. */
export async function api<T>(path: string, body?: object, method = body ? "POST" : "GET"): Promise<T> {
  const response = await fetch(env("FLEETWATCH_URL") + path, {
    method,
    headers: { Authorization: `Bearer ${env("FLEETWATCH_TOKEN")}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  });
  const reply = await response.text();
  expect(response.ok, `${method} ${path}: ${reply}`).toBe(true);
  return JSON.parse(reply || "null") as T;
}

export const items = async <T>(path: string) => (await api<{ items: T[] }>(path)).items;

/** A name that no earlier run against the same server has used. With only consonants, its end holds no word or `n1` that a test looks for. */
export function unique(prefix: string) {
  const digits = Date.now().toString(16).slice(-8);
  return `${prefix}-${digits.replace(/./g, (digit) => "bcdfghjkmnqrtvwz".charAt(parseInt(digit, 16)))}`;
}

type Signal = "metrics" | "logs" | "traces" | "loki";

/** Sends JSON to the ingest port from a loopback address of the test's choice, and gives the status. */
export async function post(path: string, body: object, from: string, headers = {}) {
  const sent = request(env("FLEETWATCH_TEST_INGEST_URL") + path, {
    method: "POST",
    localAddress: from,
    headers: { "Content-Type": "application/json", ...headers },
  }).end(JSON.stringify(body));
  const [response] = (await once(sent, "response")) as [IncomingMessage];
  await text(response);
  return response.statusCode;
}

/** Sends OTLP or a Loki push. */
export const push = (signal: Signal, body: object, from: string, headers = {}) =>
  post(signal === "loki" ? "/loki/api/v1/push" : `/v1/${signal}`, body, from, headers);

/** The time before which everything acknowledged can be queried, in milliseconds. */
async function storedUntil(): Promise<number> {
  const metrics = await (await fetch(`${env("FLEETWATCH_URL")}/metrics`)).text();
  return Number(/^fleetwatch_writer_watermark_seconds\S* (\S+)$/m.exec(metrics)?.[1]) * 1000;
}

export type Labels = Record<string, string>;
/** A metric's name, its labels, and its value or how to get that from the time in seconds. */
export type Gauge = [string, Labels, number | ((seconds: number) => number)];

export const attributes = (labels: Labels) =>
  Object.entries(labels).map(([key, value]) => ({ key, value: { stringValue: value } }));

/** What a cluster of `newCluster` allows. */
export const CLUSTER_ADDRESS = "127.0.0.60";

/** Registers a cluster of a customer of the same name, to send made-up telemetry as. */
export async function newCluster(prefix: string) {
  const [id, from] = [unique(prefix), CLUSTER_ADDRESS];
  await api("/api/clusters", { id, allow: [from], require_token: true });
  const { token } = await api<{ token: string }>("/api/tokens", { kind: "ingest", cluster: id });
  const send = async (signal: Signal, body: object) => {
    // The gateway learns of a new cluster within a moment.
    await expect
      .poll(() => push(signal, body, from, { Authorization: `Bearer ${token}` }))
      .toBe(signal === "loki" ? 204 : 200);
    // Some pages ask only once, so it must be stored before they open.
    const acknowledged = Date.now();
    await expect.poll(storedUntil, { intervals: [200] }).toBeGreaterThanOrEqual(acknowledged);
  };
  return {
    id,
    send,
    /** Each gauge at each of the times, which are in milliseconds. */
    metrics(gauges: Gauge[], times: number[]) {
      const metrics = gauges.map(([name, labels, value]) => {
        const dataPoints = times.map((time) => ({
          attributes: attributes(labels),
          timeUnixNano: `${time}000000`,
          asDouble: typeof value === "number" ? value : value(time / 1000),
        }));
        return { name, gauge: { dataPoints } };
      });
      return send("metrics", { resourceMetrics: [{ scopeMetrics: [{ metrics }] }] });
    },
    kernel(node: string, line: string, timeMs = Date.now()) {
      const resource = {
        "k8s.node.name": node,
        "k8s.namespace.name": "dmesg-logging",
        "k8s.daemonset.name": "dmesg",
        "k8s.container.name": "dmesg",
      };
      const logRecords = [{ timeUnixNano: `${timeMs}000000`, body: { stringValue: line } }];
      return send("logs", {
        resourceLogs: [{ resource: { attributes: attributes(resource) }, scopeLogs: [{ logRecords }] }],
      });
    },
  };
}
