import type { Cluster } from "../../api/types";
import { conflictError, differ } from "../../ui/EditButton";
import { Checkbox, choice, Field, Options, text } from "../../ui/Form";

const STATES = [
  ["live", "Live: faults page"],
  ["observing", "Observing: triaged, but pages nobody"],
  ["paused", "Paused: shippers keep their data, and it pages nobody"],
  ["retired", "Retired: refused"],
] as const;

const list = (form: FormData, name: string) =>
  text(form, name)
    .split(/[\s,]+/)
    .filter(Boolean);

export const readSettings = (form: FormData) => ({
  allow: list(form, "allow"),
  state: choice(form, "state", STATES),
  require_token: form.has("require_token"),
  accepted_claims: list(form, "accepted_claims"),
});

/** Only the fields that the user changed, so that others' changes to the rest stay. */
export function readChanges(form: FormData, opened: Cluster, current: Cluster) {
  const typed = readSettings(form);
  const fields = Object.keys(typed) as (keyof typeof typed)[];
  const changed = fields.filter((field) => differ(typed[field], opened[field]));
  if (changed.some((field) => differ(current[field], opened[field]))) throw conflictError("the same setting");
  return Object.fromEntries(changed.map((field) => [field, typed[field]]));
}

/** Of a new cluster, unless one is given. */
export function SettingsFields({ cluster }: { cluster?: Cluster }) {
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
          defaultValue={cluster?.allow?.join("\n")}
        />
      </Field>
      <Field label="State">
        <select name="state" defaultValue={cluster?.state}>
          <Options of={cluster ? STATES : STATES.slice(0, 2)} />
        </select>
      </Field>
      {cluster && (
        <Field label="Other names" hint="Values of its shippers' customer label that also mean this cluster.">
          <input name="accepted_claims" defaultValue={cluster.accepted_claims?.join(", ")} />
        </Field>
      )}
      <Checkbox name="require_token" label="Require a token too" defaultChecked={cluster?.require_token} />
    </>
  );
}
