import { type KeyboardEvent, useState } from "react";

import { customerOf } from "../api/clusters";
import { useGet } from "../api/query";
import { links } from "../router/links";
import { navigate } from "../router/navigation";
import { Dialog } from "../ui/Dialog";
import type { NavItem } from "./navItems";

const SHOWN = 10;

export function CommandPalette({ navItems, onClose }: { navItems: NavItem[]; onClose: () => void }) {
  const [typed, setTyped] = useState("");
  const [active, setActive] = useState(0);
  const clusters = useGet("/api/clusters").data?.items ?? [];
  const nodes = useGet("/api/health-map").data?.items ?? [];

  const incident = /^#?(\d+)$/.exec(typed.trim())?.[1];
  const terms = typed.toLowerCase().split(/\s+/);
  const known = [
    ...navItems,
    ...clusters.map((cluster) => ({
      title: cluster.id,
      group: `Cluster of ${customerOf(cluster)}`,
      path: links.cluster(cluster.id),
    })),
    ...nodes.map(({ cluster, name }) => ({
      title: name,
      group: `Node of ${cluster}`,
      path: links.node(cluster, name),
    })),
  ];
  const found = [
    ...(incident ? [{ title: `#${incident}`, group: "Incident", path: links.incident(incident) }] : []),
    ...known.filter(({ title, group }) =>
      terms.every((term) => `${title} ${group}`.toLowerCase().includes(term)),
    ),
  ].slice(0, SHOWN);

  const open = (path: string) => {
    onClose();
    navigate(path, { liveOnly: true });
  };
  const press = (event: KeyboardEvent) => {
    const chosen = found[active];
    if (event.key === "ArrowDown") setActive(Math.min(active + 1, found.length - 1));
    else if (event.key === "ArrowUp") setActive(Math.max(active - 1, 0));
    else if (event.key === "Enter" && chosen) open(chosen.path);
    else return;
    event.preventDefault();
  };
  return (
    <Dialog title="Jump to" onClose={onClose}>
      <input
        role="combobox"
        aria-label="Page, cluster, node or incident number"
        placeholder="Page, cluster, node or incident number"
        aria-expanded
        aria-controls="jump-list"
        aria-activedescendant={found[active] && `jump-${active}`}
        value={typed}
        onKeyDown={press}
        onChange={(event) => {
          setTyped(event.target.value);
          setActive(0);
        }}
      />
      <ul id="jump-list" className="jump-list" role="listbox" aria-label="Matches">
        {found.map(({ title, group, path }, index) => (
          <li
            key={path}
            id={`jump-${index}`}
            role="option"
            aria-selected={index === active}
            onClick={() => open(path)}
          >
            {title} <span className="muted">{group}</span>
          </li>
        ))}
      </ul>
      {found.length === 0 && <p className="muted">Nothing has this name.</p>}
    </Dialog>
  );
}
