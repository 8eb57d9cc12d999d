/** Typed calls to the server. The session is an HttpOnly cookie, so no script ever holds a token. */

import createClient, { type ClientPathsWithMethod } from "openapi-fetch";

import { queryString, type SearchParams } from "../url";
import type { DatasourcePaths } from "./datasources";
import { ApiError, errorOf } from "./errors";
import { invalidateAfterWrite, invalidateSession } from "./queryClient";
import type { paths } from "./schema";

type Paths = paths & DatasourcePaths;

/** A request rejects with an `ApiError` unless the reply is a 2xx. */
export const client = createClient<Paths>({
  // Another site cannot set this header, which is how the server tells our writes from forged ones.
  headers: { "X-Fleetwatch-Request": "1" },
  querySerializer: (query) => queryString(query as SearchParams),
});

/** Signing in or out reloads the page, and a preview stores nothing. */
const NOT_WRITES = ["/api/session", "/api/rule-previews", "/api/silence-previews"];

const unreachable = () => new ApiError(0, "the server cannot be reached");

async function check(response: Response, path: string) {
  if (response.status === 401 && path !== "/api/session") {
    void invalidateSession();
    throw new ApiError(401, "your session had ended, so that was refused: try again");
  }
  // The page's copy has turned out to be old.
  if (response.status === 412) void invalidateAfterWrite();
  if (!response.ok) throw await errorOf(response);
}

client.use({
  async onResponse({ request, response, schemaPath }) {
    await check(response, schemaPath);
    const isWrite =
      request.method !== "GET" && schemaPath.startsWith("/api/") && !NOT_WRITES.includes(schemaPath);
    if (isWrite) void invalidateAfterWrite();
  },
  onError: unreachable,
});

/** The whole of an export. */
export async function getFile(address: string): Promise<Blob> {
  const response = await fetch(address).catch(() => Promise.reject(unreachable()));
  await check(response, address);
  return response.blob().catch(() => Promise.reject(new ApiError(0, "the download broke off: try again")));
}

/** The body of a call's reply. */
export async function dataOf<T>(call: Promise<{ data?: T }>): Promise<T> {
  const { data } = await call;
  if (data === undefined) throw new Error("the server's answer is empty");
  return data;
}

/** Something editable, as it was at one moment. */
export interface Tagged<T> {
  value: T;
  etag: string;
}

/** The body of a call's reply, with its `ETag`. */
export async function tagged<T>(call: Promise<{ data?: T; response: Response }>): Promise<Tagged<T>> {
  const etag = (await call).response.headers.get("ETag");
  if (!etag) throw new Error("the server's answer has no ETag: check that no proxy removes that header");
  return { value: await dataOf(call), etag };
}

/** Headers with which a write gets 412 if somebody else's came first. */
export type Precondition = Record<string, string>;
export const ifMatch = (etag: string): Precondition => ({ "If-Match": etag });
export const IF_NEW: Precondition = { "If-None-Match": "*" };

/** Options that send YAML text as it is. */
export const yamlBody = (body: string, precondition?: Precondition) => ({
  body,
  bodySerializer: () => body,
  headers: { "Content-Type": "application/yaml", ...precondition },
});

export type GetPath = ClientPathsWithMethod<typeof client, "get">;
/** Not openapi-fetch's `MethodResponse`, which widens tuples to arrays. */
export type JsonResponse<Operation> = Operation extends {
  responses: { 200: { content: { "application/json": infer Body } } };
}
  ? Body
  : never;
export type GetResponse<Path extends GetPath> = JsonResponse<Paths[Path]["get"]>;

/** Most values are text from the page's URL, which the server validates. */
type OrText<Values> = { [Name in keyof Values]: Values[Name] | string | null };
type Declared<Path extends GetPath> = Paths[Path]["get"]["parameters"];
export type GetParams<Path extends GetPath> = {
  [In in keyof Declared<Path>]: OrText<Declared<Path>[In]>;
};

/** `params` may be left out only where the route requires none. */
export type GetArgs<Path extends GetPath, Last> =
  Record<string, never> extends GetParams<Path>
    ? [params?: GetParams<Path>, last?: Last]
    : [params: GetParams<Path>, last?: Last];

export function get<Path extends GetPath>(
  path: Path,
  ...[params, signal]: GetArgs<Path, AbortSignal>
): Promise<GetResponse<Path>> {
  // TypeScript cannot follow the client's types through a path that is still generic.
  const call = client.GET as (path: string, init: object) => Promise<{ data?: GetResponse<Path> }>;
  return dataOf(call(path, { params, signal }));
}
