/** uPlot, set up for the console's theme. */

import uPlot from "uplot";

import type { TimeSpan } from "../api/prometheus";
import type { Resource } from "../api/resource";
import { dateTime, quantity, type Unit } from "../format";
import type { Tone } from "../ui/Badge";
import { colour } from "../ui/theme";

export interface Line {
  name: string;
  /** Milliseconds and value, oldest first. */
  points: [number, number][];
  /** Where it was measured, which decides whose logs a drag opens. */
  resource?: Resource;
  /** A background for the others, such as their median. */
  reference?: boolean;
  /** In place of the next colour of the palette. */
  tone?: Tone;
}

/** Something that happened, drawn as a vertical line. */
export interface Annotation {
  time: number;
  tone: Tone;
}

export interface PlotOptions {
  unit: Unit;
  height: number;
  bars: boolean;
}

export interface PlotHooks {
  span: () => TimeSpan;
  annotations: () => Annotation[];
  hover: (index: number | null, line: number | null) => void;
  drag: (span: TimeSpan) => void;
}

const COLOURS = 8;
const DASHES = [[], [6, 3], [2, 3]];
const FONT = '11px "Inter", system-ui, sans-serif';
const DAY_MS = 86_400_000;
const MIN_DRAG_PX = 6;

export const colourName = (line: Line, index: number): string =>
  line.reference ? "muted" : (line.tone ?? `series-${index % COLOURS}`);

/** One row of times and one of values for each line. Steps that no line has stay as gaps. */
export function align(lines: Line[], stepMs: number): uPlot.AlignedData {
  const times: number[] = [];
  const sorted = [...new Set(lines.flatMap((line) => line.points.map(([time]) => time)))].sort(
    (a, b) => a - b,
  );
  for (const time of sorted) {
    const previous = times.at(-1);
    if (previous !== undefined && time - previous > 1.5 * stepMs) times.push(previous + stepMs);
    times.push(time);
  }
  const rows = lines.map(({ points }) => {
    const values = new Map(points.filter(([, value]) => Number.isFinite(value)));
    return times.map((time) => values.get(time) ?? null);
  });
  return [times, ...rows];
}

function drawAnnotations(plot: uPlot, annotations: Annotation[]) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.setLineDash([4 * devicePixelRatio, 3 * devicePixelRatio]);
  ctx.lineWidth = devicePixelRatio;
  for (const { time, tone } of annotations) {
    const x = Math.round(plot.valToPos(time, "x", true));
    if (x < bbox.left || x > bbox.left + bbox.width) continue;
    ctx.strokeStyle = colour(tone);
    ctx.beginPath();
    ctx.moveTo(x, bbox.top);
    ctx.lineTo(x, bbox.top + bbox.height);
    ctx.stroke();
  }
  ctx.restore();
}

function timeLabels(_: uPlot, times: number[], _axis: number, _space: number, stepMs: number): string[] {
  return times.map((time) => {
    const text = dateTime(time);
    if (stepMs >= DAY_MS || text.endsWith("00:00:00")) return text.slice(5, 10);
    return text.slice(11, stepMs < 60_000 ? 19 : 16);
  });
}

/** Lone samples get a dot, since a line needs two. */
function isolatedPoints(plot: uPlot, line: number): number[] {
  const values = Array.from(plot.data[line] ?? []);
  return values.flatMap((value, at) =>
    value != null && values[at - 1] == null && values[at + 1] == null ? [at] : [],
  );
}

export function createPlot(element: HTMLElement, lines: Line[], look: PlotOptions, hooks: PlotHooks): uPlot {
  const axis = { stroke: colour("muted"), font: FONT, ticks: { show: false } };
  let focused: number | null = null;
  const series = lines.map((line, index): uPlot.Series => {
    const stroke = colour(colourName(line, index));
    if (look.bars) {
      const paths = uPlot.paths.bars?.({ size: [0.85, 40] });
      return { stroke, fill: stroke, width: 0, paths, points: { show: false } };
    }
    return {
      stroke,
      width: 1.5,
      fill: lines.length === 1 ? `${stroke}1c` : undefined,
      dash: line.reference ? [3, 3] : DASHES[Math.floor(index / COLOURS) % DASHES.length],
      points: { show: false, filter: isolatedPoints, size: 4, fill: stroke },
    };
  });
  const options: uPlot.Options = {
    width: element.clientWidth,
    height: look.height,
    ms: 1,
    padding: [8, 18, 0, 0],
    legend: { show: false },
    focus: { alpha: 0.35 },
    cursor: { y: false, drag: { setScale: false }, focus: { prox: 24 }, points: { size: 6 } },
    scales: {
      x: { range: () => [hooks.span().start, hooks.span().end] },
      y: { range: (_, min, max) => [Math.min(0, min * 1.1), max > 0 ? max * 1.1 : 1] },
    },
    axes: [
      { ...axis, size: 24, space: 70, grid: { show: false }, values: timeLabels },
      {
        ...axis,
        space: 28,
        gap: 4,
        size: (_, labels: string[] | null) =>
          12 + 6.2 * Math.max(4, ...(labels ?? []).map((label) => label.length)),
        grid: { stroke: colour("line"), width: 1 },
        incrs: look.unit === "bytes" ? Array.from({ length: 60 }, (_, power) => 2 ** power) : undefined,
        values: (_, values) => values.map((value) => (value === 0 ? "0" : quantity(value, look.unit))),
      },
    ],
    series: [{}, ...series],
    hooks: {
      draw: [(plot) => drawAnnotations(plot, hooks.annotations())],
      setSeries: [
        (_, index) => {
          focused = index ? index - 1 : null;
        },
      ],
      setCursor: [(plot) => hooks.hover(plot.cursor.idx ?? null, focused)],
      setSelect: [
        (plot) => {
          const { left, width } = plot.select;
          plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
          if (width < MIN_DRAG_PX) return;
          hooks.drag({ start: plot.posToVal(left, "x"), end: plot.posToVal(left + width, "x") });
        },
      ],
    },
  };
  return new uPlot(options, [[], ...lines.map(() => [])], element);
}
