/** All that a view shows is in its URL, so that any view can be shared. */

import { type ComponentProps, type MouseEvent, useMemo, useSyncExternalStore } from "react";

import type { Params } from "../api/client";
import { keepScroll } from "./visit";

function subscribe(listener: () => void) {
  addEventListener("popstate", listener);
  return () => removeEventListener("popstate", listener);
}

export const usePath = (): string => useSyncExternalStore(subscribe, () => location.pathname);

export function useSearch(): URLSearchParams {
  const search = useSyncExternalStore(subscribe, () => location.search);
  return useMemo(() => new URLSearchParams(search), [search]);
}

function go(target: string, replace: boolean) {
  const samePage = new URL(target, location.origin).pathname === location.pathname;
  const state: unknown = samePage ? history.state : null;
  if (!replace) keepScroll();
  history[replace ? "replaceState" : "pushState"](state, "", target);
  dispatchEvent(new PopStateEvent("popstate"));
  if (!samePage) scrollTo(0, 0);
}

/** The fleet and incidents choose their own time. Another page's range would make a live fault look healthy. */
const OWN_TIME = /^\/(incidents(\/.*)?)?$/;

/** The time range follows the user from page to page, unless the target has its own. */
function withRange(to: string, current: URLSearchParams, liveOnly: boolean): string {
  const target = new URL(to, location.origin);
  const isLive = (current.get("to") ?? "now") === "now" && current.get("from")?.startsWith("now");
  const hasOwn = target.searchParams.has("from") || OWN_TIME.test(target.pathname);
  for (const name of hasOwn || (liveOnly && !isLive) ? [] : ["from", "to"]) {
    const value = current.get(name);
    if (value) target.searchParams.set(name, value);
  }
  return target.pathname + target.search + target.hash;
}

interface Move {
  /** Leaves a fixed time range behind, for a move that starts on something else. */
  liveOnly?: boolean;
}

export function navigate(
  to: string,
  { replace = false, liveOnly = false }: Move & { replace?: boolean } = {},
) {
  go(withRange(to, new URLSearchParams(location.search), liveOnly), replace);
}

/** Changes some of the URL's parameters. An empty value removes one. */
export function setSearch(changes: Params, { replace = false } = {}) {
  const search = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value == null || value === "") search.delete(name);
    else search.set(name, String(value));
  }
  go(location.pathname + (search.size ? `?${search.toString()}` : ""), replace);
}

/** State that lives in one parameter of the URL. */
export function useParam(name: string, fallback = ""): [string, (value: string) => void] {
  const value = useSearch().get(name) ?? fallback;
  return [value, (next) => setSearch({ [name]: next === fallback ? null : next }, { replace: true })];
}

/** The values of a pattern's `:name` segments, if the path fits it. */
export function match(pattern: string, path: string): Record<string, string> | null {
  const [wanted, found] = [pattern.split("/"), path.replace(/(.)\/$/, "$1").split("/")];
  if (wanted.length !== found.length) return null;
  const params: Record<string, string> = {};
  for (const [index, part] of wanted.entries()) {
    const segment = found[index] ?? "";
    if (part.startsWith(":")) params[part.slice(1)] = decodeURIComponent(segment);
    else if (part !== segment) return null;
  }
  return params;
}

export function Link({
  to,
  liveOnly = false,
  onClick,
  ...rest
}: { to: string } & Move & ComponentProps<"a">) {
  const href = withRange(to, useSearch(), liveOnly);
  const follow = (event: MouseEvent<HTMLAnchorElement>) => {
    onClick?.(event);
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(href, false);
  };
  return <a {...rest} href={href} onClick={follow} />;
}
