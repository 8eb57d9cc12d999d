export type SearchParams = Record<string, string | number | boolean | null | undefined>;

/** Leaves out the parameters that have no value. */
export function queryString(params: SearchParams): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) {
    if (value != null && value !== "") query.set(name, String(value));
  }
  return query.toString();
}

export function url(path: string, params: SearchParams = {}): string {
  const query = queryString(params);
  return query ? `${path}?${query}` : path;
}

/** A template tag that escapes each value as one path segment. */
export function path(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}
