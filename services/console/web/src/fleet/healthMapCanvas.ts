/** The health map's geometry and drawing. Each state has a shape of its own, so that none depends on colour. */

import type { Health, MapNode } from "../api/types";
import { colour, type Theme } from "../ui/theme";

/** Places in the lists of nodes and of a node's GPUs. */
export interface CellIndex {
  node: number;
  gpu: number;
}

export interface Layout {
  cell: number;
  pitch: number;
  /** Nodes that do not fit go on in another band. */
  nodesPerBand: number;
  bandHeight: number;
  width: number;
  height: number;
}

/** A node whose GPUs are not known yet is one cell. */
export const cellsOf = (node: MapNode): MapNode["gpus"] =>
  node.gpus.length ? node.gpus : [[null, node.health]];

export function layOut(nodes: MapNode[], cell: number, room: number): Layout {
  const pitch = cell + (cell > 8 ? 2 : 1);
  const nodesPerBand = Math.max(1, room ? Math.floor(room / pitch) : nodes.length);
  const bandHeight = nodes.reduce((most, { gpus }) => Math.max(most, gpus.length), 1) * pitch + cell;
  const height = Math.ceil(nodes.length / nodesPerBand) * bandHeight - cell;
  return {
    cell,
    pitch,
    nodesPerBand,
    bandHeight,
    width: Math.min(nodes.length, nodesPerBand) * pitch,
    height,
  };
}

export function cellAt(nodes: MapNode[], layout: Layout, x: number, y: number): CellIndex | undefined {
  const { pitch, nodesPerBand, bandHeight } = layout;
  const node = Math.floor(y / bandHeight) * nodesPerBand + Math.floor(x / pitch);
  const [found, gpu] = [nodes[node], Math.floor((y % bandHeight) / pitch)];
  return found && gpu < cellsOf(found).length ? { node, gpu } : undefined;
}

type Palette = Record<Health | "surface" | "text", string>;
type Point = [x: number, y: number];

const palettes: Partial<Record<Theme, Palette>> = {};

/** `theme` is the one in force. Its colours are read once, since each read makes the browser restyle the page. */
export const palette = (theme: Theme): Palette =>
  (palettes[theme] ??= {
    healthy: colour("map-healthy"),
    warning: colour("map-warning"),
    critical: colour("map-critical"),
    repair: colour("repair"),
    unknown: colour("unknown"),
    surface: colour("surface"),
    text: colour("text"),
  });

export function drawCell(
  context: CanvasRenderingContext2D,
  colours: Palette,
  health: Health,
  [x, y]: Point,
  size: number,
) {
  const trace = (...corners: Point[]) => {
    context.beginPath();
    for (const [across, down] of corners) context.lineTo(x + across * size, y + down * size);
  };
  context.fillStyle = colours[health];
  switch (health) {
    case "healthy":
      context.fillRect(x, y, size, size);
      return;
    case "critical":
      context.fillRect(x, y, size, size);
      context.strokeStyle = colours.surface;
      context.lineWidth = size / 7;
      trace([0.25, 0.25], [0.75, 0.75], [0.5, 0.5], [0.75, 0.25], [0.25, 0.75]);
      context.stroke();
      return;
    case "warning":
      trace([0.5, 0], [1, 1], [0, 1]);
      context.fill();
      return;
    case "repair":
      trace([0.5, 0], [1, 0.5], [0.5, 1], [0, 0.5]);
      context.fill();
      return;
    case "unknown":
      context.strokeStyle = colours.unknown;
      context.lineWidth = Math.max(1, size / 10);
      context.beginPath();
      context.arc(x + size / 2, y + size / 2, 0.4 * size, 0, 2 * Math.PI);
      context.stroke();
  }
}

export function drawMap(
  canvas: HTMLCanvasElement,
  nodes: MapNode[],
  layout: Layout,
  colours: Palette,
  marked?: CellIndex,
) {
  const { cell, pitch, nodesPerBand, bandHeight } = layout;
  canvas.width = layout.width * devicePixelRatio;
  canvas.height = layout.height * devicePixelRatio;
  const context = canvas.getContext("2d");
  if (!context) return;
  context.scale(devicePixelRatio, devicePixelRatio);
  const cornerOf = (node: number, gpu: number): Point => [
    (node % nodesPerBand) * pitch,
    Math.floor(node / nodesPerBand) * bandHeight + gpu * pitch,
  ];
  // Nearly all GPUs are healthy, so each node starts as one bar, which the gaps between rows then cut into cells.
  context.fillStyle = colours.healthy;
  nodes.forEach((node, index) => context.fillRect(...cornerOf(index, 0), cell, cellsOf(node).length * pitch));
  for (let top = 0; top < layout.height; top += bandHeight) {
    for (let y = top + cell; y < top + bandHeight - cell; y += pitch)
      context.clearRect(0, y, layout.width, pitch - cell);
  }
  nodes.forEach((node, index) => {
    cellsOf(node).forEach(({ 1: health }, row) => {
      if (health === "healthy") return;
      const [x, y] = cornerOf(index, row);
      context.clearRect(x - 0.5, y - 0.5, cell + 1, cell + 1);
      drawCell(context, colours, health, [x, y], cell);
    });
  });
  if (marked) {
    const [x, y] = cornerOf(marked.node, marked.gpu);
    context.strokeStyle = colours.text;
    context.lineWidth = 2;
    context.strokeRect(x + 1, y + 1, cell - 2, cell - 2);
  }
}
