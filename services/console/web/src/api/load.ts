import { useEffect, useRef, useState } from "react";

import { ApiError, apiEvents, asError, get, type Params, url } from "./client";

export interface Loaded<T> {
  /** Stays while the next load runs, and when a reload fails, so that nothing flickers. */
  data?: T;
  error?: Error;
  /** Nothing has come yet for the present key. */
  loading: boolean;
}

export const LIVE_MS = 3000;
const RETRY_MS = 5000;
/** Data is called out of date once its reload has taken this long, and three times as long as the last did. */
const LATE_MS = 10_000;
/** Well over the 60 s that the server gives a query, since the browser queues requests too. */
const GIVE_UP_MS = 120_000;

interface State<T> {
  key?: string;
  /** The page's address when the data was asked for. If the key changes and this does not, the clock moved. */
  view?: string;
  data?: T;
  error?: Error;
}

/**
 * Runs `load` when `key` changes, after any write, and every `everyMs` while the tab is visible. A null key loads
 * nothing.
 */
export function useLoad<T>(
  key: string | null,
  load: (signal: AbortSignal) => Promise<T>,
  everyMs?: number,
): Loaded<T> {
  const [state, setState] = useState<State<T>>({});
  const tookMs = useRef(0);
  const latest = useRef(load);
  useEffect(() => {
    latest.current = load;
  });

  useEffect(() => {
    if (key === null) return undefined;
    let running = new AbortController();
    const timers: number[] = [];
    const after = (ms: number, action: () => void) => timers.push(window.setTimeout(action, ms));
    const stop = () => {
      running.abort();
      timers.splice(0).forEach(clearTimeout);
    };
    const poll = () => {
      if (!document.hidden) run();
    };
    const warn = () => {
      const error = new ApiError(0, "the server has not answered yet");
      setState((old) => (old.data === undefined ? old : { error, ...old }));
    };
    const run = () => {
      stop();
      const { signal } = (running = new AbortController());
      const [view, began] = [location.pathname + location.search, performance.now()];
      const fail = (thrown: unknown) => {
        if (signal.aborted) return;
        stop();
        const error = asError(thrown);
        setState((old) => (old.key === key || old.view === view ? { ...old, key, error } : { key, error }));
        const temporary = error instanceof ApiError && [0, 502, 503].includes(error.status);
        if (everyMs || temporary) after(everyMs ?? RETRY_MS, poll);
      };
      after(Math.max(LATE_MS, 3 * tookMs.current), warn);
      after(GIVE_UP_MS, () => fail(new ApiError(0, "the server does not answer")));
      latest.current(signal).then((data) => {
        if (signal.aborted) return;
        timers.splice(0).forEach(clearTimeout);
        tookMs.current = performance.now() - began;
        setState({ key, view, data });
        if (everyMs) after(everyMs, poll);
      }, fail);
    };
    run();
    apiEvents.addEventListener("change", run);
    if (everyMs) document.addEventListener("visibilitychange", poll);
    return () => {
      stop();
      apiEvents.removeEventListener("change", run);
      document.removeEventListener("visibilitychange", poll);
    };
  }, [key, everyMs]);

  if (key === null) return { loading: false };
  return { data: state.data, error: state.error, loading: state.key !== key };
}

export function useGet<T>(target: string | null, params?: Params, everyMs?: number): Loaded<T> {
  const key = target === null ? null : url(target, params);
  return useLoad(key, (signal) => get<T>(key ?? "", {}, signal), everyMs);
}
