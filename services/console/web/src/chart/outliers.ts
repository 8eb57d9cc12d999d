import type { Line } from "./plot";
import { median } from "./spike";

/** More lines than this cannot be told apart. */
const MAX_LINES = 8;
const OUTLIERS = 4;
/** Nodes are scraped at different moments, so a change that all of them share reaches some this much sooner. */
const SKEW_MS = 60_000;

/** Longer than one scrape lasts. A dip that all nodes share, such as a checkpoint, may be caught by only one. */
const SUSTAINED_MS = 90_000;

/** For each point, the least value from it until `SUSTAINED_MS` have passed. */
function sustained(points: Line["points"]): number[] {
  return points.map(([from], index) => {
    const until = points.findIndex(([time]) => time >= from + SUSTAINED_MS);
    return until < 0 ? 0 : Math.min(...points.slice(index, until + 1).map(([, value]) => value));
  });
}

/** Many peers become their median and the few that stray furthest from it, the furthest first. */
export function medianAndOutliers(lines: Line[]): Line[] {
  if (lines.length <= MAX_LINES) return lines;
  const byTime = new Map<number, number[]>();
  for (const [time, value] of lines.flatMap(({ points }) => points)) {
    if (!byTime.has(time)) byTime.set(time, []);
    if (Number.isFinite(value)) byTime.get(time)?.push(value);
  }
  const points = [...byTime]
    .map(([time, values]): [number, number] => [time, median(values)])
    .sort(([a], [b]) => a - b);
  const bands = new Map(
    points.map(([time]) => {
      const near = points.filter(([other]) => Math.abs(other - time) <= SKEW_MS).map(([, value]) => value);
      return [time, { low: Math.min(...near), high: Math.max(...near) }];
    }),
  );
  const distance = (line: Line) => {
    const strays = line.points.map(([time, value]): [number, number] => {
      const { low = value, high = value } = bands.get(time) ?? {};
      return [time, Math.max(0, low - value, value - high) || 0];
    });
    // Squares let a short, deep fault outrank a card that always runs a little warm.
    return sustained(strays).reduce((sum, stray) => sum + stray ** 2, 0);
  };
  const outliers = lines
    .map((line) => ({ line, distance: distance(line) }))
    .sort((a, b) => b.distance - a.distance)
    .slice(0, OUTLIERS)
    .map(({ line }, index) => ({ ...line, name: `${index + 1}. ${line.name}` }));
  return [...outliers, { name: `Median of ${lines.length}`, points, reference: true }];
}
