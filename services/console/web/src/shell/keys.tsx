import { useEffect } from "react";

import { Facts } from "../ui/Card";
import { Dialog } from "../ui/Dialog";
import { navigate } from "./router";
import type { Destination } from "./routes";

/** Moves the focus among the first links of table rows. */
function moveFocus(by: number) {
  const rows = [...document.querySelectorAll("main tbody tr:has(a)")];
  const index = rows.findIndex((row) => row.contains(document.activeElement));
  rows[index < 0 ? 0 : index + by]?.querySelector("a")?.focus();
}

export function useShortcuts(destinations: Destination[], open: (dialog: "jump" | "help") => void) {
  useEffect(() => {
    let previous = "";
    const press = (event: KeyboardEvent) => {
      const { key, ctrlKey, metaKey, altKey } = event;
      const target = event.composedPath()[0];
      const typing =
        target instanceof Element && target.closest("input, textarea, select, [contenteditable]");
      const destination = previous === "g" && destinations.find((place) => place.key === key);
      previous = typing ? "" : key;
      if (document.querySelector("dialog[open]")) return;
      if ((ctrlKey || metaKey) && key === "k") open("jump");
      else if (typing || ctrlKey || metaKey || altKey) return;
      else if (destination) navigate(destination.path, { liveOnly: true });
      else if (key === "/") open("jump");
      else if (key === "?") open("help");
      else if (key === "j" || key === "k") moveFocus(key === "j" ? 1 : -1);
      else return;
      event.preventDefault();
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, [destinations, open]);
}

export function ShortcutHelp({
  destinations,
  onClose,
}: {
  destinations: Destination[];
  onClose: () => void;
}) {
  const shortcuts: [string, string][] = [
    ["Jump to a page, cluster, node or incident", "/"],
    ["Next row", "j"],
    ["Previous row", "k"],
    ...destinations.flatMap(({ title, key }): [string, string][] => (key ? [[title, `g ${key}`]] : [])),
  ];
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <Facts facts={shortcuts.map(([what, keys]) => [what, <kbd>{keys}</kbd>])} />
    </Dialog>
  );
}
