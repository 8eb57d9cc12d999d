import { shownName } from "../../api/session";
import type { IncidentDetail } from "../../api/types";
import type { TimelineEntry } from "../../fleet/TimelineList";
import { humanize, toMs } from "../../format";
import type { Tone } from "../../ui/Badge";

type Stored = IncidentDetail["timeline"][number];

const TONES: Partial<Record<Stored["event"], Tone>> = { repair: "repair", corrected: "info" };

/** An entry of the incident's own history. */
export const historyEntry = ({ at, actor, event, text }: Stored): TimelineEntry => ({
  time: toMs(at),
  source: humanize(event),
  tone: TONES[event],
  text: [actor && shownName(actor), text].filter(Boolean).join(": "),
});
