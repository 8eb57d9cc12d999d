import { readFileSync } from "node:fs";

import type { Locator, Page } from "@playwright/test";

import { expect } from "./test";

export const button = (within: Page | Locator, name: string) =>
  within.getByRole("button", { name, exact: true });

/** As `type`, and presses the dialog's button. */
export async function fillIn(page: Page, fields: Record<string, string>, submit: string) {
  await type(page, fields);
  await button(page.getByRole("dialog"), submit).click();
}

/** Fills the open dialog's fields, by their labels. */
export async function type(page: Page, fields: Record<string, string>) {
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(fields)) {
    const field = dialog.getByLabel(label, { exact: true });
    if (await field.evaluate(({ tagName }) => tagName === "SELECT")) await field.selectOption(value);
    else await field.fill(value);
  }
}

/** As `fillIn`, for a form that must be accepted. */
export async function submit(page: Page, fields: Record<string, string>, name: string) {
  await fillIn(page, fields, name);
  await expect(page.getByRole("dialog")).toBeHidden();
}

export async function downloaded(page: Page, control: Locator): Promise<Buffer> {
  const download = page.waitForEvent("download");
  await control.click();
  return readFileSync(await (await download).path());
}

export const exported = async (page: Page) =>
  String(await downloaded(page, button(page, "Export CSV").first()));
