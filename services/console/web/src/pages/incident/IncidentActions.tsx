import { useEffect, useRef } from "react";

import { client } from "../../api/client";
import { useHasAccess, useSession } from "../../api/session";
import type { Incident } from "../../api/types";
import { ago } from "../../format";
import { Notice } from "../../ui/Badge";
import { DialogButton } from "../../ui/Dialog";
import { ActionButton, Field, text } from "../../ui/Form";
import { path } from "../../url";
import { SilencePreview } from "../alerts/SilencePreview";
import { silenceScope } from "./silenceScope";

const DURATIONS = { "1h": "1 hour", "4h": "4 hours", "24h": "1 day", "168h": "1 week" };

export function IncidentActions({ incident }: { incident: Incident }) {
  const { name } = useSession();
  const mayAct = useHasAccess("operator");
  const { id, state } = incident;
  const acted = useRef(false);
  const assign = useRef<HTMLDivElement>(null);
  const params = { path: { id } };
  const act = (call: Promise<unknown>) => {
    acted.current = true;
    return call;
  };
  // A button that changes the state goes with it, and would take the keyboard's place along.
  useEffect(() => {
    if (acted.current && document.activeElement === document.body)
      assign.current?.querySelector("button")?.focus();
    acted.current = false;
  }, [state]);
  const evidence = (
    <a className="button" href={path`/api/incidents/${id}/export`} download>
      Export RMA evidence
    </a>
  );
  if (!mayAct) return evidence;

  const { title: silenced, matchers } = silenceScope(incident);
  const silence = (form: FormData) =>
    client.POST("/api/silences", {
      body: { matchers, duration: text(form, "duration"), comment: text(form, "comment") },
    });
  return (
    <>
      {state === "open" && (
        <ActionButton
          className="primary"
          action={() => act(client.POST("/api/incidents/{id}/acknowledge", { params }))}
        >
          Acknowledge
        </ActionButton>
      )}
      <div ref={assign}>
        <DialogButton
          label="Assign"
          title="Assign this incident"
          submit="Assign"
          onSubmit={(form) =>
            act(
              client.POST("/api/incidents/{id}/assign", {
                params,
                body: { assignee: text(form, "assignee") || null },
              }),
            )
          }
        >
          <Field label="Assignee" hint="Leave it empty to assign it to nobody.">
            <input name="assignee" defaultValue={incident.assignee ?? name} />
          </Field>
        </DialogButton>
      </div>
      <DialogButton label="Silence" title={`Silence ${silenced}`} submit="Silence" onSubmit={silence}>
        <SilencePreview matchers={matchers} />
        <Field label="For" hint="Nothing that matches pages until then. Incidents are still recorded.">
          <select name="duration" defaultValue="4h">
            {Object.entries(DURATIONS).map(([value, title]) => (
              <option key={value} value={value}>
                {title}
              </option>
            ))}
          </select>
        </Field>
        <Field label="Reason">
          <input name="comment" defaultValue={`Incident #${id}`} />
        </Field>
      </DialogButton>
      {state === "resolved" ? (
        !incident.suspended && (
          <ActionButton action={() => act(client.POST("/api/incidents/{id}/reopen", { params }))}>
            Reopen
          </ActionButton>
        )
      ) : (
        <DialogButton
          label="Resolve"
          title="Resolve this incident"
          submit="Resolve"
          onSubmit={(form) =>
            act(
              client.POST("/api/incidents/{id}/resolve", {
                params,
                body: { note: text(form, "note") || null },
              }),
            )
          }
        >
          {!incident.test && incident.kind !== "manual" && <NoRecoveryWarning incident={incident} />}
          <Field label="What was done" hint="It opens again if the fault comes back.">
            <textarea name="note" rows={3} />
          </Field>
        </DialogButton>
      )}
      {evidence}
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
