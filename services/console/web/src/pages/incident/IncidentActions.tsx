import { useEffect, useRef } from "react";

import { client } from "../../api/client";
import { useHasAccess } from "../../api/session";
import type { Incident } from "../../api/types";
import { DialogButton } from "../../ui/Dialog";
import { downloadFrom } from "../../ui/download";
import { ActionButton, Field, STAFF_READ, text } from "../../ui/Form";
import { path } from "../../url";
import { SilencePreview } from "../alerts/SilencePreview";
import { UnacknowledgeButton } from "../alerts/UnacknowledgeButton";
import { AssignButton } from "./AssignButton";
import { ResolveButton } from "./ResolveButton";
import { silenceScope } from "./silenceScope";

const DURATIONS = { "1h": "1 hour", "4h": "4 hours", "24h": "1 day", "168h": "1 week" };

export function IncidentActions({ incident }: { incident: Incident }) {
  const mayAct = useHasAccess("operator");
  const { id, state } = incident;
  const acted = useRef(false);
  const assign = useRef<HTMLDivElement>(null);
  const params = { path: { id } };
  const act = <T,>(call: Promise<T>) => {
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
    <ActionButton action={() => downloadFrom(path`/api/incidents/${id}/export`, `incident-${id}.json`)}>
      Export RMA evidence
    </ActionButton>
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
      {state === "acknowledged" && (
        <UnacknowledgeButton send={() => act(client.POST("/api/incidents/{id}/unacknowledge", { params }))} />
      )}
      <div ref={assign}>
        <AssignButton id={id} />
      </div>
      <DialogButton
        label="Silence"
        title={`Silence ${silenced}`}
        submit="Silence"
        readers={STAFF_READ}
        onSubmit={silence}
      >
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
      {state === "resolved" && !incident.suspended && (
        <ActionButton action={() => act(client.POST("/api/incidents/{id}/reopen", { params }))}>
          Reopen
        </ActionButton>
      )}
      <ResolveButton incident={incident} act={act} />
      {evidence}
    </>
  );
}
