import type { Tone } from "../../ui/Badge";

export interface TimelineEntry {
  time: number;
  source: string;
  tone?: Tone;
  text: string;
  /** As a machine wrote it. */
  raw?: boolean;
}
