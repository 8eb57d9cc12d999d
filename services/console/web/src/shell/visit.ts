/** What Back brings back besides the address. It is kept in the history's entry. */

import { useState } from "react";

const kept = () => (history.state ?? {}) as Record<string, unknown>;

function keep(name: string, value: unknown) {
  history.replaceState({ ...kept(), [name]: value }, "");
}

/** As `useState`, but it starts from what it was when the user left this page. */
export function useKept<T>(name: string, initial: T): [T, (value: T) => void] {
  const [value, setValue] = useState(() => (kept()[name] as T | undefined) ?? initial);
  const set = (next: T) => {
    keep(name, next);
    setValue(next);
  };
  return [value, set];
}

const RESTORE_MS = 5000;
let stopRestoring: (() => void) | undefined;

export function keepScroll() {
  stopRestoring?.();
  keep("scroll", scrollY);
}

/** The browser's own attempt comes before the data, when the page is still too short. */
function restoreScroll() {
  stopRestoring?.();
  const top = kept().scroll;
  if (typeof top !== "number") return;
  // The user may scroll on and leave by Forward, which would not update it.
  keep("scroll", undefined);
  const growth = new ResizeObserver(() => scrollTo(0, top));
  growth.observe(document.body);
  const done = new AbortController();
  const stop = (stopRestoring = () => {
    growth.disconnect();
    done.abort();
  });
  for (const input of ["wheel", "pointerdown", "keydown"])
    addEventListener(input, stop, { signal: done.signal });
  setTimeout(stop, RESTORE_MS);
}

// The router fires this event too, but only Back and Forward are trusted.
addEventListener("popstate", ({ isTrusted }) => {
  if (isTrusted) restoreScroll();
});
