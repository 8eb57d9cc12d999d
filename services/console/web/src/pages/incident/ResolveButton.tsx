import { useState } from "react";

import { client, dataOf } from "../../api/client";
import type { Incident } from "../../api/types";
import { ago } from "../../format";
import { Notice } from "../../ui/Badge";
import { FormDialog } from "../../ui/Dialog";
import { Field, isSecondClick, STAFF_READ, text } from "../../ui/Form";

interface Props {
  incident: Incident;
  /** Wraps the call that changes the incident's state. */
  act: <T>(call: Promise<T>) => Promise<T>;
}

/** If the incident resolves while the form is open, what was typed can still be kept as a note. */
export function ResolveButton({ incident, act }: Props) {
  const params = { path: { id: incident.id } };
  const isResolved = incident.state === "resolved";
  const [form, setForm] = useState<"resolution" | "note">();
  // Never back again: what was typed for staff must not become the customer's to read.
  if (form === "resolution" && isResolved) setForm("note");
  const isNote = form === "note";
  const resolve = async (form: FormData) => {
    const note = text(form, "note") || null;
    const { resolution } = await dataOf(
      act(client.POST("/api/incidents/{id}/resolve", { params, body: { note } })),
    );
    // Resolving twice is no error, and the first resolution stands.
    if (note && resolution !== note) throw new Error("Your text has not been saved.");
  };
  const addNote = (form: FormData) =>
    client.POST("/api/incidents/{id}/notes", { params, body: { text: text(form, "note") } });
  return (
    <>
      {!isResolved && (
        <button type="button" onClick={(event) => setForm(isSecondClick(event) ? form : "resolution")}>
          Resolve
        </button>
      )}
      {form && (
        <FormDialog
          title="Resolve this incident"
          submit={isNote ? "Add as a note" : "Resolve"}
          readers={isNote ? STAFF_READ : "The customer can read this, and it goes into the RMA evidence."}
          onSubmit={isNote ? addNote : resolve}
          onClose={() => setForm(undefined)}
        >
          {isNote ? (
            <Notice tone="info">
              {isResolved
                ? `It has been resolved meanwhile: ${incident.resolution ?? ""}`
                : "It was resolved meanwhile, and has opened again."}
            </Notice>
          ) : (
            !incident.test && incident.kind !== "manual" && <NoRecoveryWarning incident={incident} />
          )}
          <Field label="What was done" hint="It opens again if the fault comes back.">
            <textarea name="note" rows={3} required={isNote} />
          </Field>
        </FormDialog>
      )}
    </>
  );
}

/** An incident resolves itself on proof of recovery, so one that is still here has none, or awaits its repair's end. */
function NoRecoveryWarning({ incident: { repair, last_seen_at } }: { incident: Incident }) {
  return (
    <Notice tone="warning">
      {repair && repair.state !== "restored"
        ? "The node is not back in service yet."
        : "Nothing shows yet that the fault is over."}{" "}
      The fault was last seen {ago(last_seen_at)}. The incident resolves itself once the data shows a
      recovery.
    </Notice>
  );
}
