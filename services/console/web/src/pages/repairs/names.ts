import type { RepairAction, RepairPhase } from "../../api/types";
import { humanize } from "../../format";

/** In the order of the ladder. */
export const ACTIONS: Record<RepairAction, string> = {
  Cool: "Cool down",
  ResetGpu: "Reset GPU",
  Reboot: "Reboot",
  PowerCycle: "Power cycle",
  Provider: "Hand to the provider",
  Person: "Hand to a person",
};

/** `AwaitingApproval`, as "Awaiting approval". */
export const phaseName = (phase: RepairPhase): string =>
  humanize(phase.replace(/\B(?=[A-Z])/g, "_").toLowerCase());
