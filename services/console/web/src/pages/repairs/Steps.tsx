import type { NodeRepair } from "../../api/types";
import { TimelineList } from "../../fleet/TimelineList";
import { plural, toMs } from "../../format";
import { phaseName } from "./names";

export function Steps({ steps }: Pick<NodeRepair, "steps">) {
  const entries = steps.map(({ at, phase, text }) => ({ time: toMs(at), source: phaseName(phase), text }));
  return (
    <details>
      <summary className="muted">{plural(steps.length, "step")}</summary>
      <TimelineList entries={entries} />
    </details>
  );
}
