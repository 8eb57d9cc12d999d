import "./fleet.css";

import {
  type KeyboardEvent,
  type MouseEvent,
  useEffect,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "react";

import type { Health, MapNode } from "../api/types";
import { number, plural } from "../format";
import { links } from "../router/links";
import { navigate } from "../router/navigation";
import { useTheme } from "../ui/theme";
import { HEALTH, HEALTHS } from "./badges";
import { cellAt, type CellIndex, cellsOf, drawCell, drawMap, layOut, palette } from "./healthMapCanvas";

/** The map's cells of one health. A node whose GPUs are not known is one cell, and no GPU. */
export interface CellCount {
  gpus: number;
  nodes: number;
}

export function countCells(nodes: MapNode[]): Record<Health, CellCount> {
  const none = () => ({ gpus: 0, nodes: 0 });
  const counts = { critical: none(), warning: none(), repair: none(), unknown: none(), healthy: none() };
  for (const { gpus, health } of nodes) {
    if (gpus.length === 0) counts[health].nodes += 1;
    gpus.forEach(({ 1: health }) => (counts[health].gpus += 1));
  }
  return counts;
}

/** Such as "3", "1 node" or "3 GPUs + 1 node". */
export function describeCount({ gpus, nodes }: CellCount): string {
  if (nodes === 0) return number(gpus);
  return gpus === 0 ? plural(nodes, "node") : `${plural(gpus, "GPU")} + ${plural(nodes, "node")}`;
}

export function describeCounts(nodes: MapNode[]): string {
  const counts = countCells(nodes);
  return HEALTHS.filter((health) => counts[health].gpus + counts[health].nodes > 0)
    .map((health) =>
      `${describeCount(counts[health])} ${HEALTH[health].word.toLowerCase()}`.replaceAll(" ", "\u00a0"),
    )
    .join(", ");
}

const MOVES: Record<string, [number, number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** A column for each node and a cell for each GPU. It is a canvas, since a fleet has tens of thousands of cells. */
export function HealthMap({ cluster, nodes, cell }: { cluster: string; nodes: MapNode[]; cell: number }) {
  const frame = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const [width, setWidth] = useState(0);
  const [selected, setSelected] = useState<CellIndex>();
  const theme = useTheme();
  const layout = layOut(nodes, cell, width);
  const counts = useMemo(() => describeCounts(nodes), [nodes]);

  // Measured and drawn before the first paint, which spares the page a frame of empty maps.
  useLayoutEffect(() => {
    const measure = () => setWidth(frame.current?.clientWidth ?? 0);
    measure();
    const observer = new ResizeObserver(measure);
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    if (canvas.current && width)
      drawMap(canvas.current, nodes, layOut(nodes, cell, width), palette(theme), selected);
  }, [nodes, cell, width, selected, theme]);

  const pointedAt = ({ nativeEvent }: MouseEvent) =>
    cellAt(nodes, layout, nativeEvent.offsetX, nativeEvent.offsetY);
  const open = (target: CellIndex | undefined) => {
    const node = target && nodes[target.node];
    if (node) navigate(links.node(cluster, node.name));
  };
  const press = (event: KeyboardEvent) => {
    const [move, from] = [MOVES[event.key], selected ?? { node: 0, gpu: 0 }];
    if (event.key === "Enter") open(from);
    if (!move) return;
    event.preventDefault();
    const node = Math.max(0, Math.min(nodes.length - 1, from.node + move[0]));
    const last = (nodes[node]?.gpus.length ?? 0) - 1;
    setSelected({ node, gpu: Math.max(0, Math.min(last, from.gpu + move[1])) });
  };

  const node = selected && nodes[selected.node];
  const [index, health] = (node && cellsOf(node)[selected.gpu]) ?? [];
  return (
    <div ref={frame} className="map">
      <canvas
        ref={canvas}
        style={{ width: layout.width, height: layout.height }}
        tabIndex={0}
        role="application"
        aria-label={`GPUs of ${cluster}: ${counts}. Arrow keys move, and Enter opens the node.`}
        onMouseMove={(event) => setSelected(pointedAt(event))}
        onMouseLeave={() => setSelected(undefined)}
        onClick={(event) => open(pointedAt(event))}
        onFocus={() => setSelected(selected ?? { node: 0, gpu: 0 })}
        onBlur={() => setSelected(undefined)}
        onKeyDown={press}
      />
      <p className="map-tip" aria-live="polite">
        {node && health && (
          <span>
            {node.name}
            {index !== null && ` GPU ${index}`}: {HEALTH[health].word}
            {node.incidents.length > 0 && `, ${plural(node.incidents.length, "incident")} on the node`}
          </span>
        )}
      </p>
    </div>
  );
}

const SWATCH = 12;

function Swatch({ health }: { health: Health }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const theme = useTheme();
  useEffect(() => {
    const context = canvas.current?.getContext("2d");
    context?.reset();
    if (context) drawCell(context, palette(theme), health, [0, 0], 2 * SWATCH);
  }, [health, theme]);
  return <canvas ref={canvas} className="swatch" width={2 * SWATCH} height={2 * SWATCH} aria-hidden />;
}

export function MapLegend() {
  return (
    <ul className="map-legend muted">
      {HEALTHS.toReversed().map((health) => (
        <li key={health}>
          <Swatch health={health} />
          {HEALTH[health].word}
        </li>
      ))}
    </ul>
  );
}
