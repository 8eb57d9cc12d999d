import { useState } from "react";

import { dateTime, inputTime, toMs } from "../format";
import { setSearchParams } from "../router/searchParams";
import type { TimeRange } from "../router/timeRange";
import { FormDialog } from "./Dialog";
import { Field, text } from "./Form";

const PRESETS = [
  ["now-15m", "Last 15 minutes"],
  ["now-1h", "Last hour"],
  ["now-3h", "Last 3 hours"],
  ["now-6h", "Last 6 hours"],
  ["now-24h", "Last 24 hours"],
  ["now-7d", "Last 7 days"],
  ["now-30d", "Last 30 days"],
] as const;

function describe(range: TimeRange): string {
  const [from, to] = [dateTime(range.start), dateTime(range.until)];
  const until = range.to === "now" ? "now" : to.slice(from.slice(0, 10) === to.slice(0, 10) ? 11 : 5, 16);
  return `${from.slice(5, 16)} to ${until}`;
}

function apply(form: FormData) {
  const [from, to] = [toMs(text(form, "from")), toMs(text(form, "to"))];
  if (from >= to) throw new Error("the range must start before it ends");
  if (from >= Date.now()) throw new Error("the range must start in the past");
  setSearchParams({ from, to });
}

export function TimeRangePicker({ range }: { range: TimeRange }) {
  const [editing, setEditing] = useState(false);
  const isPreset = range.to === "now" && PRESETS.some(([from]) => from === range.from);
  const input = (name: string, time: number) => (
    <input name={name} type="datetime-local" step={1} required defaultValue={inputTime(time)} />
  );
  return (
    <>
      <select
        aria-label="Time range"
        value={isPreset ? range.from : "current"}
        onChange={({ target: { value } }) =>
          value === "custom" ? setEditing(true) : setSearchParams({ from: value, to: "now" })
        }
      >
        {!isPreset && <option value="current">{describe(range)}</option>}
        {PRESETS.map(([from, label]) => (
          <option key={from} value={from}>
            {label}
          </option>
        ))}
        <option value="custom">Custom range…</option>
      </select>
      {range.pinned && <button onClick={() => setSearchParams({ from: null, to: null })}>Back to now</button>}
      {editing && (
        <FormDialog title="Time range" submit="Apply" onSubmit={apply} onClose={() => setEditing(false)}>
          <Field label="From">{input("from", range.start)}</Field>
          <Field label="To" hint={`Times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`}>
            {input("to", range.until)}
          </Field>
        </FormDialog>
      )}
    </>
  );
}
