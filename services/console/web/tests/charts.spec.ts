/** Which line a chart points at, on made-up lines. */

import { expect, test } from "@playwright/test";

import { rankPeers } from "../src/chart/outliers";
import type { Line } from "../src/chart/plot";
import { spikeResource } from "../src/chart/spike";

const STEP_MS = 15_000;
const names = (peers: Line[]) => rankPeers(peers).drawn.map(({ name }) => name);
const steps = (from: number, to: number) => ({ start: from * STEP_MS, end: to * STEP_MS });

/** Ten nodes' power over 100 steps. All drop at step 70, n3 dips for a minute twice, and n2 runs low from step 30. */
const lines = Array.from({ length: 10 }, (_, index): Line => {
  const node = `n${index}`;
  const watts = (step: number) => {
    if (node === "n3" && [10, 16].includes(Math.floor(step / 4))) return 110;
    return (step < 70 ? 550 : 260) - (node === "n2" && step >= 30 ? 40 : 0);
  };
  const points = Array.from({ length: 100 }, (_, step): [number, number] => [step * STEP_MS, watts(step)]);
  return { name: node, resource: { node }, points };
});

test("a lasting deviation outranks deep dips of one scrape", () => {
  expect(names(lines)).toEqual(["1. n2", "2. n3", "Median of 10"]);
});

const steady = (levels: number[]) =>
  levels.map((level, index): Line => {
    // Noise of up to 3 either way, which differs between lines.
    const points = Array.from({ length: 100 }, (_, step): [number, number] => [
      step * STEP_MS,
      level + ((step * (index + 1) + index) % 7) - 3,
    ]);
    return { name: `n${index}`, points };
  });

test("noise and an even spread of levels have no outlier", () => {
  expect(names(steady(Array<number>(10).fill(70)))).toEqual(["Median of 10"]);
  expect(names(steady([10, 20, 30, 40, 50, 60, 70, 80, 90]))).toEqual(["Median of 9"]);
});

test("dips that many lines have in turn are no outliers", () => {
  const peers = steady(Array<number>(10).fill(70));
  peers.slice(0, 5).forEach(({ points }, index) => points.splice(10 * index, 1, [10 * index * STEP_MS, 5]));
  expect(names(peers)).toEqual(["Median of 10"]);
});

test("lines that keep their own level leave room for a spike", () => {
  const peers = steady([10, 25, 40, 55, ...Array<number>(8).fill(90)]);
  peers[11]?.points.splice(50, 1, [50 * STEP_MS, 20]);
  expect(names(peers)).toEqual(["1. n0", "2. n1", "3. n11", "Median of 12"]);
  expect(rankPeers(peers).undrawn.map(({ name }) => name)).toEqual(["n2", "n3"]);
});

test("a drag names a node only if its line moved apart from the others", () => {
  for (const drawn of [lines, rankPeers(lines).drawn])
    expect(spikeResource(drawn, steps(60, 85))).toBeUndefined();
  expect(spikeResource(lines, steps(38, 46))).toEqual({ node: "n3" });
});
