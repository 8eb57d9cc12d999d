/** All that a view shows is in its URL, so that any view can be shared. */

import { useMemo } from "react";
import { useSearch } from "wouter/use-browser-location";

import type { SearchParams } from "../url";
import { goTo } from "./navigation";

/** Not wouter's hook of this name, which decodes twice: a search for `%41` would become one for `A`. */
export function useSearchParams(): URLSearchParams {
  const search = useSearch();
  return useMemo(() => new URLSearchParams(search), [search]);
}

/** Changes some of the URL's parameters. An empty value removes one. */
export function setSearchParams(changes: SearchParams, { replace = false } = {}) {
  const search = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value == null || value === "") search.delete(name);
    else search.set(name, String(value));
  }
  goTo(location.pathname + (search.size ? `?${search.toString()}` : ""), { replace });
}

/** State that lives in one parameter of the URL. */
export function useSearchParam(name: string, fallback = ""): [string, (value: string) => void] {
  const value = useSearchParams().get(name) ?? fallback;
  return [value, (next) => setSearchParams({ [name]: next === fallback ? null : next }, { replace: true })];
}
