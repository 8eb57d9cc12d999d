import { historyState, setHistoryState } from "./historyState";

const RESTORE_MS = 5000;
let stopRestoring: (() => void) | undefined;

export function saveScroll() {
  stopRestoring?.();
  setHistoryState("scroll", scrollY);
}

/** The browser's own attempt comes before the data, when the page is still too short. */
function restoreScroll() {
  stopRestoring?.();
  const top = historyState().scroll;
  if (typeof top !== "number") return;
  // The user may scroll on and leave by Forward, which would not update it.
  setHistoryState("scroll", undefined);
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

addEventListener("popstate", restoreScroll);
