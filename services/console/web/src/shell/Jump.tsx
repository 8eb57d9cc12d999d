import { type KeyboardEvent, useState } from "react";

import type { Paged } from "../api/client";
import type { Cluster, MapNode } from "../api/inventory";
import { useGet } from "../api/load";
import { Dialog } from "../ui/Dialog";
import { links } from "./links";
import { navigate } from "./router";
import type { Destination } from "./routes";

const SHOWN = 10;

export function Jump({ destinations, onClose }: { destinations: Destination[]; onClose: () => void }) {
  const [typed, setTyped] = useState("");
  const [active, setActive] = useState(0);
  const clusters = useGet<Paged<Cluster>>("/api/clusters").data?.items ?? [];
  const nodes = useGet<Paged<MapNode>>("/api/health-map").data?.items ?? [];

  const incident = /^#?(\d+)$/.exec(typed.trim())?.[1];
  const terms = typed.toLowerCase().split(/\s+/);
  const known = [
    ...destinations,
    ...clusters.map(({ id, customer }) => ({
      title: id,
      group: `Cluster of ${customer}`,
      path: links.cluster(id),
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
