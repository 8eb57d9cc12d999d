import type { TimeSpan } from "../api/prometheus";
import type { Resource } from "../api/resource";
import type { Line } from "./plot";

/** A line stands out when it moves this many times as far as those of other resources. */
const OUTLIER_FACTOR = 2;

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

/** How far the line is from its own usual value, at each time within the span. */
function deviations(line: Line, { start, end }: TimeSpan): Line["points"] {
  const points = line.points.filter(([, value]) => Number.isFinite(value));
  const usual = median(points.map(([, value]) => value));
  return points
    .filter(([time]) => time >= start && time <= end)
    .map(([time, value]) => [time, Math.abs(value - usual)]);
}

/** When any line is furthest from its usual value. */
export function spikeTime(lines: Line[], span: TimeSpan): number | undefined {
  const all = lines.filter(({ reference }) => !reference).flatMap((line) => deviations(line, span));
  return all.length ? all.reduce((best, point) => (point[1] > best[1] ? point : best))[0] : undefined;
}

/** The resource whose line moves most over the span. Lines that move together point at no node. */
export function spikeResource(lines: Line[], span: TimeSpan): Resource | undefined {
  const moves = lines
    .map((line) => ({ ...line, points: deviations(line, span) }))
    .filter(({ points }) => points.length > 0)
    // Over all the span, so that one odd scrape does not outweigh a lasting change.
    .map((line) => ({ ...line, size: Math.hypot(...line.points.map(([, distance]) => distance)) }))
    .sort((a, b) => b.size - a.size);
  const most = moves.find(({ reference }) => !reference);
  if (!most) return undefined;
  const { cluster, node, pod } = most.resource ?? {};
  const others = moves.filter(
    ({ resource }) => resource?.cluster !== cluster || resource?.node !== node || resource?.pod !== pod,
  );
  if (others.length === 0 || most.size > OUTLIER_FACTOR * median(others.map(({ size }) => size)))
    return most.resource;
  return cluster && others.every(({ resource }) => resource?.cluster === cluster) ? { cluster } : undefined;
}
