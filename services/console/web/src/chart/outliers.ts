import type { Line } from "./plot";
import { median } from "./spike";

const OUTLIERS = 4;
/** Lines that keep their own level, such as idle nodes, leave the other places to those that moved. */
const STEADY_OUTLIERS = 2;
/** Nodes are scraped at different moments, so a change that all of them share reaches some this much sooner. */
const SKEW_MS = 60_000;
/** Longer than one scrape lasts. */
const SUSTAINED_MS = 90_000;
/** Shorter dips of more than this share of the lines are the job's own, such as checkpoints that few scrapes catch. */
const COMMON = 0.25;
/** A smaller share of the chart's height is no deviation. */
const VISIBLE = 0.05;
/** In median absolute deviations. Normal noise goes this far less than once in 10,000 samples. */
const FENCE = 6;

type Points = Line["points"];

export interface Ranking {
  /** The worst outliers, numbered, and then the median. */
  drawn: Line[];
  /** The outliers for which there is no room, the worst first. */
  undrawn: Line[];
  /** Those that are drawn as one line with an outlier, and those that do not stray. */
  others: Line[];
}

const finite = ({ points }: Line): Points => points.filter(([, value]) => Number.isFinite(value));
const valuesOf = (points: Points) => points.map(([, value]) => value);

function fence(values: number[]): number {
  const middle = median(values);
  return FENCE * median(values.map((value) => Math.abs(value - middle)));
}

function medianPoints(lines: Line[]): Points {
  const byTime = new Map<number, number[]>();
  for (const [time, value] of lines.flatMap(finite)) {
    if (!byTime.has(time)) byTime.set(time, []);
    byTime.get(time)?.push(value);
  }
  return [...byTime]
    .map(([time, values]): [number, number] => [time, median(values)])
    .sort(([a], [b]) => a - b);
}

/** How far above or below the median a value is, with `SKEW_MS` of slack. */
function residualFrom(middle: Points): (point: [number, number]) => number {
  const bands = new Map(
    middle.map(([time]) => {
      const near = valuesOf(middle.filter(([other]) => Math.abs(other - time) <= SKEW_MS));
      return [time, { low: Math.min(...near), high: Math.max(...near) }];
    }),
  );
  return ([time, value]) => {
    const { low = value, high = value } = bands.get(time) ?? {};
    return value - Math.min(high, Math.max(low, value));
  };
}

/** For each point, the least size from it until `SUSTAINED_MS` have passed. */
function sustained(points: Points, deviations: number[]): number[] {
  let until = 0;
  return points.map(([from], index) => {
    while ((points[until]?.[0] ?? Infinity) < from + SUSTAINED_MS) until += 1;
    return until < points.length ? Math.min(...deviations.slice(index, until + 1).map(Math.abs)) : 0;
  });
}

/** The lines that moved apart from their peers, or that keep a level apart from them, the worst first. */
function findOutliers(lines: Line[], middle: Points, visible: number) {
  const residualOf = residualFrom(middle);
  const measured = lines
    .map((line) => ({ line, points: finite(line) }))
    .filter(({ points }) => points.length > 0)
    .map(({ line, points }) => {
      const [values, residuals] = [valuesOf(points), points.map(residualOf)];
      const [usual, offset] = [median(values), median(residuals)];
      // An idle node has not moved when the median does, and nor has one that follows it.
      const moves = values.map((value, at) =>
        Math.min(Math.abs(value - usual), Math.abs((residuals[at] ?? offset) - offset)),
      );
      const noise = Math.max(visible, fence(residuals));
      const lasted = Math.max(...sustained(points, moves)) > noise;
      // Squares let a short, deep fault outrank a card that always runs a little warm.
      const score = sustained(points, residuals).reduce((sum, residual) => sum + residual ** 2, 0);
      return { line, points, offset, noise, lasted, score, spike: lasted ? 0 : Math.max(...moves) };
    });
  const apart = Math.max(visible, fence(measured.map(({ offset }) => offset)));
  const spikes = measured.map(({ spike }) => spike).sort((a, b) => b - a);
  const common = spikes[Math.floor(COMMON * spikes.length)] ?? 0;
  return measured
    .map((each) => ({ ...each, moved: each.lasted || each.spike > Math.max(each.noise, 2 * common) }))
    .filter(({ moved, offset }) => moved || Math.abs(offset) > apart)
    .sort((a, b) => b.score - a.score || b.spike - a.spike);
}

/** Many peers become their median and the few that stray from it. Those that stray alike are drawn as one. */
export function rankPeers(lines: Line[]): Ranking {
  const middle = medianPoints(lines);
  const height = lines.flatMap(finite).reduce((most, [, value]) => Math.max(most, Math.abs(value)), 0);
  const visible = VISIBLE * height;
  const outliers = findOutliers(lines, middle, visible);
  const hasMoved = outliers.some(({ moved }) => moved);

  const groups: { line: Line; values: Map<number, number>; moved: boolean; alike: number }[] = [];
  const undrawn: Line[] = [];
  for (const { line, points, moved } of outliers) {
    const group = groups.find(({ values }) =>
      points.every(([time, value]) => Math.abs(value - (values.get(time) ?? Infinity)) <= visible),
    );
    const steady = groups.filter((each) => !each.moved).length;
    const fits = groups.length < OUTLIERS && (moved || !hasMoved || steady < STEADY_OUTLIERS);
    if (group) group.alike += 1;
    else if (fits) groups.push({ line, values: new Map(points), moved, alike: 0 });
    else undrawn.push(line);
  }
  const numbered = groups.map(({ line, alike }, index) => ({
    ...line,
    name: `${index + 1}. ${line.name}${alike ? ` and ${alike} like it` : ""}`,
  }));
  const listed = new Set([...groups.map(({ line }) => line), ...undrawn]);
  return {
    drawn: [...numbered, { name: `Median of ${lines.length}`, points: middle, reference: true }],
    undrawn,
    others: lines.filter((line) => !listed.has(line)),
  };
}
