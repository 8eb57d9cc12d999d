import { useState } from "react";

import { client } from "../../api/client";
import type { Blame, Incident } from "../../api/types";
import { humanize, inputTime } from "../../format";
import { DialogButton } from "../../ui/Dialog";
import { Checkbox, choice, Field, instant, Options, text } from "../../ui/Form";

const BLAMES = (
  ["hardware", "software", "application", "configuration", "informational", "unknown"] satisfies Blame[]
).map((blame) => [blame, humanize(blame)] as const);

export function CorrectButton({ incident }: { incident: Incident }) {
  const save = (form: FormData) =>
    client.PUT("/api/incidents/{id}/correction", {
      params: { path: { id: incident.id } },
      body: {
        began_at: instant(form, "began"),
        ended_at: instant(form, "ended"),
        blame: text(form, "cause") ? choice(form, "cause", BLAMES) : null,
        void: form.has("void"),
        reason: text(form, "reason"),
      },
    });
  return (
    <DialogButton
      label={incident.correction ? "Edit correction" : "Correct"}
      title="Correct this incident"
      submit="Save"
      onSubmit={save}
    >
      <CorrectionFields incident={incident} />
    </DialogButton>
  );
}

function CorrectionFields({ incident: { correction, blame } }: { incident: Incident }) {
  // The page polls, and somebody else's correction must not change a form that is open.
  const [opened] = useState(correction);
  const [isVoid, setVoid] = useState(opened?.void ?? false);
  // A disabled field keeps its text, and is not sent.
  const time = (name: string, at?: string | null) => (
    <input
      name={name}
      type="datetime-local"
      step={1}
      disabled={isVoid}
      defaultValue={at ? inputTime(at) : ""}
    />
  );
  return (
    <>
      <p className="muted">
        Reports follow the correction, also for the incidents that this one groups. Times are in your time
        zone.
      </p>
      <Field label="Began" hint="Left empty, as detected.">
        {time("began", opened?.began_at)}
      </Field>
      <Field label="Ended" hint="Left empty, as detected.">
        {time("ended", opened?.ended_at)}
      </Field>
      <Field label="Cause">
        <select name="cause" disabled={isVoid} defaultValue={opened?.blame ?? ""}>
          <Options of={[["", `As detected: ${blame}`], ...BLAMES]} />
        </select>
      </Field>
      <Checkbox
        name="void"
        label="It was a false alarm: resolve it, and count no loss"
        checked={isVoid}
        onChange={({ target }) => setVoid(target.checked)}
      />
      <Field label="Reason" hint="The customer reads it, here and in their report.">
        <textarea name="reason" rows={3} required defaultValue={opened?.reason} />
      </Field>
    </>
  );
}
