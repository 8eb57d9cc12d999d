/** Which line a chart points at, on made-up lines. */

import { expect, test } from "@playwright/test";

import { medianAndOutliers } from "../src/chart/outliers";
import type { Line } from "../src/chart/plot";
import { spikeResource } from "../src/chart/spike";

const STEP_MS = 15_000;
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
  expect(medianAndOutliers(lines)[0]?.name).toBe("1. n2");
});

test("a drag names a node only if its line moved apart from the others", () => {
  for (const drawn of [lines, medianAndOutliers(lines)])
    expect(spikeResource(drawn, steps(60, 85))).toBeUndefined();
  expect(spikeResource(lines, steps(38, 46))).toEqual({ node: "n3" });
});
