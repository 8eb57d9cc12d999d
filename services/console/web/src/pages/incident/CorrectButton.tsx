import { useState } from "react";

import { client } from "../../api/client";
import { readIncident } from "../../api/incidents";
import type { Blame, Incident } from "../../api/types";
import { humanize, inputTime } from "../../format";
import { type Edit, EditButton, ticked, type Values } from "../../ui/edit";
import { Checkbox, choice, Field, instant, Options, text } from "../../ui/Form";

const BLAMES = (
  ["hardware", "software", "application", "configuration", "informational", "unknown"] satisfies Blame[]
).map((blame) => [blame, humanize(blame)] as const);

/** As the control gives it back, which is without seconds that are zero. */
const timeText = (at?: string | null) => (at ? inputTime(at).replace(/:00$/, "") : "");

export const correctionOf = ({ correction }: Incident): Values => ({
  began: timeText(correction?.began_at),
  ended: timeText(correction?.ended_at),
  cause: correction?.blame ?? "",
  void: ticked(correction?.void),
  reason: correction?.reason ?? "",
});

const save = ({ form, current: { id }, headers }: Edit<Incident>) =>
  client.PUT("/api/incidents/{id}/correction", {
    params: { path: { id } },
    headers,
    body: {
      began_at: instant(form, "began"),
      ended_at: instant(form, "ended"),
      blame: text(form, "cause") ? choice(form, "cause", BLAMES) : null,
      void: form.has("void"),
      reason: text(form, "reason"),
    },
  });

export function CorrectButton({ incident }: { incident: Incident }) {
  return (
    <EditButton<Incident>
      label={incident.correction ? "Edit correction" : "Correct"}
      title="Correct this incident"
      readers="The customer can read this, here and in their report."
      read={() => readIncident(incident.id)}
      values={correctionOf}
      save={save}
      fields={(values, { blame }) => <CorrectionFields values={values} detected={blame} />}
    />
  );
}

function CorrectionFields({ values, detected }: { values: Values; detected: Blame }) {
  const [isVoid, setVoid] = useState(Boolean(values.void));
  // A disabled field keeps its text, and is not sent.
  const time = (name: string) => (
    <input name={name} type="datetime-local" step={1} disabled={isVoid} defaultValue={values[name]} />
  );
  return (
    <>
      <p className="muted">
        Reports follow the correction, also for the incidents that this one groups. Times are in your time
        zone.
      </p>
      <Field label="Began" hint="Left empty, as detected.">
        {time("began")}
      </Field>
      <Field label="Ended" hint="Left empty, as detected.">
        {time("ended")}
      </Field>
      <Field label="Cause">
        <select name="cause" disabled={isVoid} defaultValue={values.cause}>
          <Options of={[["", `As detected: ${detected}`], ...BLAMES]} />
        </select>
      </Field>
      <Checkbox
        name="void"
        label="It was a false alarm: resolve it, and count no loss"
        checked={isVoid}
        onChange={({ target }) => setVoid(target.checked)}
      />
      <Field label="Reason">
        <textarea name="reason" rows={3} required defaultValue={values.reason} />
      </Field>
    </>
  );
}
