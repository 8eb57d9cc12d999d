import { navigate as changeLocation } from "wouter/use-browser-location";

import { historyState } from "./historyState";
import { saveScroll } from "./scrollRestoration";

/** The fleet and incidents choose their own time. Another page's range would make a live fault look healthy. */
const OWN_TIME = /^\/(incidents(\/.*)?)?$/;

/** In a report's address, `from` and `to` are its first and last day, which are no range for other pages. */
export const isDay = (text: string): boolean => /^\d{4}-\d\d-\d\d$/.test(text);

export interface RangeOptions {
  /** Leaves a fixed time range behind, for a move that starts on something else. */
  liveOnly?: boolean;
}

/** The time range follows the user from page to page, unless the target has its own. */
export function withTimeRange(to: string, current: URLSearchParams, { liveOnly }: RangeOptions): string {
  const target = new URL(to, location.origin);
  const isLive = (current.get("to") ?? "now") === "now" && current.get("from")?.startsWith("now");
  const hasOwn = target.searchParams.has("from") || OWN_TIME.test(target.pathname);
  for (const name of hasOwn || (liveOnly && !isLive) ? [] : ["from", "to"]) {
    const value = current.get(name);
    if (value && !isDay(value)) target.searchParams.set(name, value);
  }
  return target.pathname + target.search + target.hash;
}

/** Another page starts at its top. The same page keeps its scroll position and its history state. */
export function goTo(href: string, { replace = false } = {}) {
  const samePage = new URL(href, location.origin).pathname === location.pathname;
  const state = samePage ? historyState() : null;
  if (!replace) saveScroll();
  changeLocation(href, { replace, state });
  if (!samePage) scrollTo(0, 0);
}

/** Follows `to` as a click on a `Link` would. */
export function navigate(to: string, options: RangeOptions = {}) {
  goTo(withTimeRange(to, new URLSearchParams(location.search), options));
}
