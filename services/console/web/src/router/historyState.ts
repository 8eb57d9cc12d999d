/** What Back restores besides the URL. */

import { useLocationProperty } from "wouter/use-browser-location";

export const historyState = () => (history.state ?? {}) as Record<string, unknown>;

export function setHistoryState(name: string, value: unknown) {
  history.replaceState({ ...historyState(), [name]: value }, "");
}

/** As `useState`, but the value is kept in the history's entry. */
export function useHistoryState<T>(name: string, initial: T): [T, (value: T) => void] {
  // As text, since the browser copies the whole state at each change.
  const stored = useLocationProperty(() => JSON.stringify(historyState()[name] ?? null));
  return [(JSON.parse(stored) as T | null) ?? initial, (value) => setHistoryState(name, value)];
}
