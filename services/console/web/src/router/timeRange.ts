import { useMemo, useSyncExternalStore } from "react";

import type { TimeSpan } from "../api/prometheus";
import { useSearchParams } from "./searchParams";

/** `from` and `to` are as in the URL: `now`, `now-6h`, milliseconds since 1970, or RFC 3339. */
export interface TimeRange extends TimeSpan {
  from: string;
  to: string;
  /** `to` as a time. `end` is never past now, but a sender's clock may be. */
  until: number;
  /** It ends now, and moves. */
  live: boolean;
  /** The URL holds the page in the past. Without its range, the page would be live. */
  pinned: boolean;
  /** The URL has a range that cannot be shown, so this is the page's default. */
  replaced: boolean;
}

const TICK_MS = 15_000;
const UNIT_MS: Record<string, number> = { s: 1e3, m: 6e4, h: 36e5, d: 864e5, w: 6048e5 };
const DEFAULT_FROM = "now-1h";

// One clock for the page, so that all its charts cover the same span.
let now = Date.now();
const listeners = new Set<() => void>();

function tick() {
  if (document.hidden) return;
  now = Date.now();
  for (const listener of listeners) listener();
}
setInterval(tick, TICK_MS);
document.addEventListener("visibilitychange", tick);

function subscribe(listener: () => void) {
  if (listeners.size === 0) now = Date.now();
  listeners.add(listener);
  return () => listeners.delete(listener);
}

function resolve(text: string, nowMs: number): number {
  const relative = /^now(?:-(\d{1,4})([smhdw]))?$/.exec(text);
  if (relative) return nowMs - Number(relative[1] ?? 0) * (UNIT_MS[relative[2] ?? ""] ?? 0);
  return /^\d{1,14}$/.test(text) ? Number(text) : Date.parse(text);
}

/** The URL's time range, or the page's own default when the URL has none that can be read or that has begun. */
export function useTimeRange(defaultFrom = DEFAULT_FROM, defaultTo = "now"): TimeRange {
  const search = useSearchParams();
  const nowMs = useSyncExternalStore(subscribe, () => now);
  const asked = [search.get("from") ?? "", search.get("to") ?? "now"] as const;
  const isValid = resolve(asked[0], nowMs) < Math.min(nowMs, resolve(asked[1], nowMs));
  const [from, to] = isValid ? asked : [defaultFrom, defaultTo];
  const [start, until] = [resolve(from, nowMs), resolve(to, nowMs)];
  const end = Math.min(until, nowMs);
  const live = to === "now" || until > nowMs;
  const pinned = !live && defaultTo === "now";
  const replaced = !isValid && search.has("from");
  return useMemo(
    () => ({ from, to, start, end, until, live, pinned, replaced }),
    [from, to, start, end, until, live, pinned, replaced],
  );
}

/** The `start` and `end` parameters of the API. */
export const rangeParams = ({ start, end }: TimeSpan) => ({
  start: new Date(start).toISOString(),
  end: new Date(end).toISOString(),
});
