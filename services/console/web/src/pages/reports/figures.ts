/** A report's figures in words. They must agree with the printed page's. */

import type { Figures } from "../../api/types";
import { number } from "../../format";

/** Rounded down, so that an outage never reads 100%. A share comes in millionths, which a float may fall short of. */
export const percent = (share?: number | null): string =>
  share == null ? "unknown" : `${(Math.floor(Math.round(share * 1e6) / 10) / 1e3).toFixed(3)}%`;

export const unknownCosts = ({ incidents_of_unknown_cost_by_blame: counts }: Figures): number =>
  Object.values(counts).reduce((sum, count) => sum + count, 0);

/** What incidents of unknown cost lost is in no figure, so with any of them the hours are only a floor. */
export function lostHours(hours: number, ofUnknownCost: number): string {
  if (ofUnknownCost === 0) return number(hours);
  return hours > 0 ? `at least ${number(hours)}` : "unknown";
}
