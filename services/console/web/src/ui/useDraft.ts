/** Text that is not saved yet. It stays in this browser until its author saves it, discards it or signs out. */

import { useRef, useState } from "react";

import { useSession } from "../api/session";

const PREFIX = "draft ";

type Update<T> = T | undefined | ((latest: T | undefined) => T | undefined);

export function useDraft<T extends object | string>(
  name: string,
): [T | undefined, (update: Update<T>) => void] {
  const session = useSession();
  const key = PREFIX + JSON.stringify([session.customer, session.name, name]);
  const [draft, setDraft] = useState(
    () => (JSON.parse(localStorage.getItem(key) ?? "null") as T | null) ?? undefined,
  );
  // A save may end after the user has left the page, where no state is updated any more.
  const latest = useRef(draft);
  const keep = (update: Update<T>) => {
    const next = (latest.current = update instanceof Function ? update(latest.current) : update);
    setDraft(next);
    // First, so that no older text comes back if the storage has no room for this one.
    localStorage.removeItem(key);
    if (next !== undefined) localStorage.setItem(key, JSON.stringify(next));
  };
  return [draft, keep];
}

export function discardDrafts() {
  for (const key of Object.keys(localStorage)) if (key.startsWith(PREFIX)) localStorage.removeItem(key);
}
