/**
 * The Prometheus, Loki and Tempo routes that the console calls. Those projects define their formats, so the server's
 * OpenAPI document leaves them untyped.
 */

import type { SearchParams } from "../url";

export type Labels = Record<string, string>;

/** Seconds since 1970, and a value. Not a tuple type, which openapi-fetch would widen to an array. */
export interface Sample {
  0: number;
  1: string;
}

export type PrometheusResult =
  | { resultType: "scalar" | "string"; result: Sample }
  | { resultType: "vector" | "matrix"; result: { metric: Labels; value?: Sample; values?: Sample[] }[] };

export interface LogStream {
  stream: Labels;
  /** Nanoseconds since 1970, and a line. */
  values: { 0: string; 1: string }[];
}

type LokiResult =
  | { resultType: "streams"; result: LogStream[] }
  | { resultType: "matrix"; result: { metric: Labels; values: Sample[] }[] };

export interface TraceSummary {
  traceID: string;
  rootServiceName: string;
  rootTraceName: string;
  startTimeUnixNano: string;
  durationMs: number;
  serviceStats: Record<string, { spanCount: number; errorCount: number }>;
}

export type OtlpAttributes = { key: string; value: Record<string, unknown> }[] | undefined;

/** OTLP's JSON, which leaves out what is empty. */
export interface Trace {
  batches: {
    resource?: { attributes?: OtlpAttributes };
    scopeSpans?: {
      spans?: {
        spanId: string;
        parentSpanId?: string;
        name?: string;
        startTimeUnixNano: string;
        endTimeUnixNano: string;
        attributes?: OtlpAttributes;
        events?: { timeUnixNano: string; name?: string; attributes?: OtlpAttributes }[];
        status?: { code?: string; message?: string };
      }[];
    }[];
  }[];
}

interface Operation<Reply, Params = { query?: SearchParams }> {
  parameters: Params;
  responses: { 200: { content: { "application/json": Reply } } };
}

type PrometheusQuery = Operation<{ data: PrometheusResult }> & {
  requestBody: { content: { "application/x-www-form-urlencoded": Record<string, string> } };
};

export interface DatasourcePaths {
  "/prometheus/api/v1/query": { post: PrometheusQuery };
  "/prometheus/api/v1/query_range": { post: PrometheusQuery };
  "/loki/api/v1/query_range": { get: Operation<{ data: LokiResult }> };
  "/loki/api/v1/labels": { get: Operation<{ data?: string[] }> };
  "/loki/api/v1/label/{name}/values": {
    get: Operation<{ data?: string[] }, { path: { name: string }; query?: SearchParams }>;
  };
  "/tempo/api/search": { get: Operation<{ traces: TraceSummary[] }> };
  "/tempo/api/search/tag/{tag}/values": {
    get: Operation<{ tagValues: string[] }, { path: { tag: string }; query?: SearchParams }>;
  };
  "/tempo/api/traces/{id}": { get: Operation<Trace, { path: { id: string } }> };
}
