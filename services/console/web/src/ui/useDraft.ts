/** Text that is not saved yet. It stays in this browser until its author saves it, discards it or signs out. */

import { useRef, useState } from "react";

import { useSession } from "../api/session";

const PREFIX = "draft ";

type Update<T> = T | undefined | ((latest: T | undefined) => T | undefined);

/** Each tab has its own copy, which another tab cannot change. The latest of them also outlives its tab. */
export function useDraft<T extends object | string>(
  name: string,
): [T | undefined, (update: Update<T>) => void] {
  const session = useSession();
  const key = PREFIX + JSON.stringify([session.customer, session.name, name]);
  const [draft, setDraft] = useState(() => {
    const stored = sessionStorage.getItem(key) ?? localStorage.getItem(key);
    return stored === null ? undefined : (JSON.parse(stored) as T);
  });
  // A save may end after the user has left the page, where no state is updated any more.
  const latest = useRef(draft);
  const keep = (update: Update<T>) => {
    const before = JSON.stringify(latest.current);
    const next = (latest.current = update instanceof Function ? update(latest.current) : update);
    setDraft(next);
    for (const storage of [sessionStorage, localStorage]) {
      // First, so that no older text comes back if the storage has no room for this one.
      if (storage.getItem(key) === before) storage.removeItem(key);
      if (next !== undefined) storage.setItem(key, JSON.stringify(next));
    }
  };
  return [draft, keep];
}

export function discardDrafts() {
  for (const storage of [sessionStorage, localStorage])
    for (const key of Object.keys(storage)) if (key.startsWith(PREFIX)) storage.removeItem(key);
}
