import { useState } from "react";

import type { Cluster } from "../../api/types";
import { Notice } from "../../ui/Badge";
import { ticked, type Values } from "../../ui/edit";
import { Checkbox, choice, Field, Options, words } from "../../ui/Form";

const STATES = [
  ["live", "Live: faults page"],
  ["observing", "Observing: triaged, but pages nobody"],
  ["paused", "Paused: shippers keep their data, and it pages nobody"],
  ["retired", "Retired: refused"],
] as const;

export const readSettings = (form: FormData) => ({
  allow: words(form, "allow"),
  state: choice(form, "state", STATES),
  require_token: form.has("require_token"),
  accepted_claims: words(form, "accepted_claims"),
});

export const settingsOf = ({
  allow = [],
  state = "live",
  require_token,
  accepted_claims = [],
}: Cluster): Values => ({
  allow: allow.join("\n"),
  state,
  require_token: ticked(require_token),
  accepted_claims: accepted_claims.join(", "),
});

/** Of a new cluster, unless one is given. */
export function SettingsFields({ values = {}, cluster }: { values?: Values; cluster?: Cluster }) {
  const [state, setState] = useState(values.state ?? "live");
  const wasRetired = cluster?.state === "retired";
  return (
    <>
      <Field
        label="Egress addresses"
        hint="Addresses or ranges, one a line. If you don't know them, leave this empty and allow the one that is refused."
      >
        <textarea
          name="allow"
          rows={3}
          className="mono"
          placeholder="203.0.113.0/28"
          defaultValue={values.allow}
        />
      </Field>
      <Field label="State">
        <select name="state" value={state} onChange={({ target }) => setState(target.value)}>
          <Options of={cluster ? STATES : STATES.slice(0, 2)} />
        </select>
      </Field>
      {state === "retired" && !wasRetired && (
        <Notice tone="warning">
          <strong>Retiring it does this:</strong>
          <ul className="plain-list">
            <li>
              All that it sends is refused, and its shippers drop that data. While it is paused, they keep it.
            </li>
            <li>Its open incidents close as "not repaired", its alerts resolve, and nothing pages.</li>
            <li>What it has sent stays readable, and you can set it live again.</li>
          </ul>
        </Notice>
      )}
      {state !== "retired" && wasRetired && (
        <Notice tone="warning">The incidents that its retirement closed reopen once it is used again.</Notice>
      )}
      {cluster && (
        <Field label="Other names" hint="Values of its shippers' customer label that also mean this cluster.">
          <input name="accepted_claims" defaultValue={values.accepted_claims} />
        </Field>
      )}
      <Checkbox
        name="require_token"
        label="Require a token too"
        defaultChecked={Boolean(values.require_token)}
      />
    </>
  );
}
