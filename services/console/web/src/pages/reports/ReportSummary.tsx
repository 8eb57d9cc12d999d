import type { Figures, Report } from "../../api/types";
import { number, plural, quantity } from "../../format";
import { Notice } from "../../ui/Badge";
import { Stat } from "../../ui/Card";
import { lostHours, percent, unknownCosts } from "./figures";

function unknownTime({ unknown_share: share, availability_at_worst: worst }: Figures): string | undefined {
  if (share == null) return undefined;
  if (share === 0) return "No time is unknown";
  const part = share < 1e-5 ? "Under 0.001%" : percent(share);
  return `${part} of the time is unknown. If it was all lost: ${percent(worst)}`;
}

function Target({ target, isFloor }: { target: NonNullable<Report["target"]>; isFloor: boolean }) {
  const { availability, allowed_gpu_hours, spent } = target;
  const allowance =
    spent == null
      ? "No time is known yet"
      : `${spent > 1 ? "Missed: " : ""}${isFloor ? "at least " : ""}${(spent * 100).toFixed(1)}% spent, of the ${number(allowed_gpu_hours)} lost GPU-hours that it allows so far`;
  return (
    <Stat title="Target" note={allowance}>
      {Number((availability * 100).toFixed(6))}%
    </Stat>
  );
}

export function ReportSummary({ report: { total, target } }: { report: Report }) {
  const [hours, uncounted] = [total.gpu_hours, unknownCosts(total)];
  const median = (title: string, { incidents, median_seconds }: Figures["time_to_repair"], of: string) => (
    <Stat title={title} note={`median of ${plural(incidents, of)}`}>
      {quantity(median_seconds, "seconds")}
    </Stat>
  );
  return (
    <>
      <div className="stats">
        <Stat title="Availability" note={unknownTime(total)}>
          {percent(total.availability)}
        </Stat>
        {target && <Target target={target} isFloor={uncounted > 0} />}
        <Stat title="Lost to faults" note="GPU-hours">
          {lostHours(hours.unavailable, uncounted)}
        </Stat>
        <Stat title="In announced maintenance" note="GPU-hours, neither available nor lost">
          {number(hours.maintenance)}
        </Stat>
      </div>
      {uncounted > 0 && (
        <Notice tone="warning">
          The figures leave out {plural(uncounted, "incident")} of unknown cost, on nodes whose GPUs nothing
          reports.
        </Notice>
      )}
      <div className="stats">
        <Stat title="GPU-hours" note={`${number(hours.unknown)} unknown`}>
          {number(hours.total)}
        </Stat>
        <Stat title="Allocated but idle" note={`of ${number(hours.allocated)} GPU-hours`}>
          {number(hours.allocated_idle)}
        </Stat>
        {median("Time to acknowledge", total.time_to_acknowledge, "incident")}
        {median("Time to repair", total.time_to_repair, "episode")}
      </div>
    </>
  );
}
