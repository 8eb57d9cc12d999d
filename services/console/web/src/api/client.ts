/** Calls to the server. The session is an HttpOnly cookie, so no script ever holds a token. */

export type Params = Record<string, string | number | boolean | null | undefined>;

export interface Paged<T> {
  items: T[];
  next: string | null;
}

export class ApiError extends Error {
  /** 0 when the server could not be reached. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** Fires `change` after a write and `signedout` on a 401. */
export const apiEvents = new EventTarget();

/** Adds the parameters that have a value. */
export function url(path: string, params: Params = {}): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) {
    if (value != null && value !== "") query.set(name, String(value));
  }
  return query.size ? `${path}${path.includes("?") ? "&" : "?"}${query.toString()}` : path;
}

/** A template tag that escapes each value as one path segment. */
export function path(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** Strings and forms are sent as they are, and any other body as JSON. Rejects unless the reply is a 2xx. */
export async function request(method: string, target: string, body?: unknown, signal?: AbortSignal) {
  const isJson = body !== undefined && typeof body !== "string" && !(body instanceof URLSearchParams);
  const response = await fetch(target, {
    method,
    signal,
    // Another site cannot set this header, which is how the server tells our writes from forged ones.
    headers: { "X-Fleetwatch-Request": "1", ...(isJson && { "Content-Type": "application/json" }) },
    body: isJson ? JSON.stringify(body) : body,
  }).catch(() => {
    throw new ApiError(0, "the server cannot be reached");
  });
  if (response.ok) return response;
  if (response.status === 401) apiEvents.dispatchEvent(new Event("signedout"));
  const problem = await content<{ error?: string } | string>(response);
  const message = typeof problem === "string" ? problem : problem.error;
  throw new ApiError(response.status, message || `the server answered ${response.status}`);
}

export async function content<T>(response: Response): Promise<T> {
  const isJson = response.headers.get("Content-Type")?.includes("json");
  return (await (isJson ? response.json() : response.text())) as T;
}

/** An answer that waited longer, as behind the sign-in page, would be stale. */
const AHEAD_MS = 5000;
const askedAhead = new Map<string, Promise<Response>>();

/** Starts the request now, for the next `get` of this address. */
export function askAhead(address: string) {
  const response = request("GET", address);
  askedAhead.set(address, response);
  response.catch(() => askedAhead.delete(address));
  setTimeout(() => askedAhead.delete(address), AHEAD_MS);
}

export async function get<T>(target: string, params?: Params, signal?: AbortSignal): Promise<T> {
  const address = url(target, params);
  const response = askedAhead.get(address) ?? request("GET", address, undefined, signal);
  askedAhead.delete(address);
  return content(await response);
}

/** A write. Everything on screen reloads after it. */
export async function send<T = unknown>(
  method: "POST" | "PUT" | "PATCH" | "DELETE",
  target: string,
  body?: unknown,
): Promise<T> {
  const reply = await content<T>(await request(method, target, body));
  apiEvents.dispatchEvent(new Event("change"));
  return reply;
}

export const asError = (thrown: unknown): Error =>
  thrown instanceof Error ? thrown : new Error(String(thrown));
