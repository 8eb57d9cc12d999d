/** Reading panels as a person does, and the samples behind them. */

import type { Locator, Page } from "@playwright/test";

import { api, type Labels } from "./server";
import { expect } from "./test";

/** Scrolls to the panel, which makes it load. */
export async function panel(page: Page, title: string): Promise<Locator> {
  const found = page
    .locator(".panel")
    .filter({ has: page.getByRole("heading", { name: title, exact: true }) });
  await found.scrollIntoViewIfNeeded();
  return found;
}

export async function expectFigures(page: Page, figures: Record<string, string>) {
  for (const [title, figure] of Object.entries(figures)) {
    await expect((await panel(page, title)).locator(".figure"), title).toHaveText(figure);
  }
}

/** The legend holds each line's name and latest value. */
export async function expectLegends(page: Page, legends: Record<string, (string | RegExp)[]>) {
  for (const [title, legend] of Object.entries(legends)) {
    await expect((await panel(page, title)).getByRole("listitem"), title).toHaveText(legend);
  }
}

export async function expectRows(page: Page, title: string, rows: (string | RegExp)[][]) {
  await expect((await panel(page, title)).getByRole("cell"), title).toHaveText(rows.flat());
}

/** A recent time that is a chart's last step, and the address parameters of a range that ends there. */
export function fixedRange(minutes = 20) {
  const end = Math.floor(Date.now() / 60_000 - 0.5) * 60_000;
  return { end, range: `from=${end - minutes * 60_000}&to=${end}` };
}

/** What was sent for a plain selector, with no arithmetic by the server. */
export async function storedSamples(
  selector: string,
  timeMs: number,
): Promise<{ labels: Labels; value: number }[]> {
  const query = new URLSearchParams({ query: selector, time: String(timeMs / 1000) });
  const { data } = await api<{ data: { result: { metric: Labels; value: [number, string] }[] } }>(
    `/prometheus/api/v1/query?${query.toString()}`,
  );
  return data.result.map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }));
}

export const sum = (samples: { value: number }[]) => samples.reduce((total, { value }) => total + value, 0);
export const mean = (samples: { value: number }[]) => sum(samples) / samples.length;
