import type { Correction } from "../api/types";
import { dateTime } from "../format";

/** What a correction changes, without its reason. */
export const describeCorrection = ({ void: isVoid, began_at, ended_at, blame }: Correction): string =>
  [
    isVoid && "It was a false alarm.",
    began_at && `It began at ${dateTime(began_at)}.`,
    ended_at && `It ended at ${dateTime(ended_at)}.`,
    blame && `Its cause is ${blame}.`,
  ]
    .filter(Boolean)
    .join(" ");
