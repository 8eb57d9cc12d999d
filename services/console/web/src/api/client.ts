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

client.use({
  async onResponse({ request, response, schemaPath }) {
    if (response.status === 401 && schemaPath !== "/api/session") void invalidateSession();
    if (!response.ok) throw await errorOf(response);
    const isWrite =
      request.method !== "GET" && schemaPath.startsWith("/api/") && !NOT_WRITES.includes(schemaPath);
    if (isWrite) void invalidateAfterWrite();
  },
  onError: () => new ApiError(0, "the server cannot be reached"),
});

/** The body of a call's reply. */
export async function dataOf<T>(call: Promise<{ data?: T }>): Promise<T> {
  const { data } = await call;
  if (data === undefined) throw new Error("the server's answer is empty");
  return data;
}

/** Options that send YAML text as it is. */
export const yamlBody = (body: string) => ({
  body,
  bodySerializer: () => body,
  headers: { "Content-Type": "application/yaml" },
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
