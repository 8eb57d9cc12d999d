import type { Span } from "../api/prometheus";
import type { Place } from "../shell/links";
import type { Line } from "./plot";

/** A line stands out when it moves this many times as far as those of other places. */
const STANDS_OUT = 2;

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

/** How far the line is from its own usual value, at each time within the span. */
function deviations(line: Line, { start, end }: Span): Line["points"] {
  const points = line.points.filter(([, value]) => Number.isFinite(value));
  const usual = median(points.map(([, value]) => value));
  return points
    .filter(([time]) => time >= start && time <= end)
    .map(([time, value]) => [time, Math.abs(value - usual)]);
}

/** When any line is furthest from its usual value. */
export function spikeTime(lines: Line[], span: Span): number | undefined {
  const all = lines.filter(({ reference }) => !reference).flatMap((line) => deviations(line, span));
  return all.length ? all.reduce((best, point) => (point[1] > best[1] ? point : best))[0] : undefined;
}

/** The place whose line moves most over the span. Lines that move together point at no node. */
export function spikePlace(lines: Line[], span: Span): Place | undefined {
  const moves = lines
    .map((line) => ({ ...line, points: deviations(line, span) }))
    .filter(({ points }) => points.length > 0)
    // Over all the span, so that one odd scrape does not outweigh a lasting change.
    .map((line) => ({ ...line, size: Math.hypot(...line.points.map(([, distance]) => distance)) }))
    .sort((a, b) => b.size - a.size);
  const most = moves.find(({ reference }) => !reference);
  if (!most) return undefined;
  const { cluster, node } = most.place ?? {};
  const others = moves.filter(({ place }) => place?.cluster !== cluster || place?.node !== node);
  if (others.length === 0 || most.size > STANDS_OUT * median(others.map(({ size }) => size)))
    return most.place;
  return cluster && others.every(({ place }) => place?.cluster === cluster) ? { cluster } : undefined;
}
