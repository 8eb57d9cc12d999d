import { useState } from "react";

import { isDay } from "../../router/navigation";
import { setSearchParams, useSearchParam } from "../../router/searchParams";
import { FormDialog } from "../../ui/Dialog";
import { Field, Filter, text } from "../../ui/Form";
import { recentMonths, useMonth } from "./ReportsLayout";

/** A month, or a first and a last day, as the API takes them. */
export type Period = Partial<Record<"month" | "from" | "to", string>>;

/** A link from another page may bring its time range along, which is not meant for the report. */
export function usePeriod(): Period {
  const [[month], [from], [to]] = [useMonth(), useSearchParam("from"), useSearchParam("to")];
  return isDay(from) ? { from, to: isDay(to) ? to : undefined } : { month };
}

function apply(form: FormData) {
  const [from, to] = [text(form, "from"), text(form, "to")];
  if (to && to < from) throw new Error("the last day must not be before the first");
  setSearchParams({ month: null, from, to });
}

export function PeriodPicker({ period: { month, from, to } }: { period: Period }) {
  const [editing, setEditing] = useState(false);
  const days = from ? [["days", `${from} to ${to ?? "today"}`] as const] : [];
  return (
    <>
      <Filter
        label="Period"
        options={[...days, ...recentMonths(), ["custom", "Other days…"]]}
        value={month ?? "days"}
        onChange={(value) =>
          value === "custom" ? setEditing(true) : setSearchParams({ month: value, from: null, to: null })
        }
      />
      {editing && (
        <FormDialog title="Period" submit="Apply" onSubmit={apply} onClose={() => setEditing(false)}>
          <Field label="First day" hint="Days are in UTC.">
            <input name="from" type="date" required defaultValue={month ? `${month}-01` : from} />
          </Field>
          <Field label="Last day" hint="Left empty, today.">
            <input name="to" type="date" defaultValue={to} />
          </Field>
        </FormDialog>
      )}
    </>
  );
}
