import { useEffect } from "react";

import { navigate } from "../router/navigation";
import { DescriptionList } from "../ui/Card";
import { Dialog } from "../ui/Dialog";
import type { NavItem } from "./navItems";

/** Moves the focus among the first links of table rows. */
function moveFocus(by: number) {
  const rows = [...document.querySelectorAll("main tbody tr:has(a)")];
  const index = rows.findIndex((row) => row.contains(document.activeElement));
  rows[index < 0 ? 0 : index + by]?.querySelector("a")?.focus();
}

export function useShortcuts(navItems: NavItem[], open: (dialog: "palette" | "help") => void) {
  useEffect(() => {
    let previous = "";
    const press = (event: KeyboardEvent) => {
      const { key, ctrlKey, metaKey, altKey } = event;
      const target = event.composedPath()[0];
      const typing =
        target instanceof Element && target.closest("input, textarea, select, [contenteditable]");
      const navItem = previous === "g" && navItems.find((item) => item.key === key);
      previous = typing ? "" : key;
      if (document.querySelector("dialog[open]")) return;
      if ((ctrlKey || metaKey) && key === "k") open("palette");
      else if (typing || ctrlKey || metaKey || altKey) return;
      else if (navItem) navigate(navItem.path, { liveOnly: true });
      else if (key === "/") open("palette");
      else if (key === "?") open("help");
      else if (key === "j" || key === "k") moveFocus(key === "j" ? 1 : -1);
      else return;
      event.preventDefault();
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, [navItems, open]);
}

export function ShortcutHelp({ navItems, onClose }: { navItems: NavItem[]; onClose: () => void }) {
  const shortcuts: [string, string][] = [
    ["Jump to a page, cluster, node or incident", "/"],
    ["Next row", "j"],
    ["Previous row", "k"],
    ...navItems.flatMap(({ title, key }): [string, string][] => (key ? [[title, `g ${key}`]] : [])),
  ];
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <DescriptionList items={shortcuts.map(([what, keys]) => [what, <kbd>{keys}</kbd>])} />
    </Dialog>
  );
}
