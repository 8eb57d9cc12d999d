import { client } from "../../api/client";
import { DialogButton } from "../../ui/Dialog";
import { Field, lines, text } from "../../ui/Form";

export function MatchersField({
  matchers = [],
  hint,
  required,
}: {
  matchers?: string[];
  hint?: string;
  required?: boolean;
}) {
  return (
    <Field label="Matchers" hint={`One a line, with =, !=, =~ or !~. ${hint ?? "All must match."}`}>
      <textarea
        name="matchers"
        className="mono"
        spellCheck={false}
        required={required}
        rows={Math.min(10, Math.max(3, matchers.length))}
        placeholder={'cluster="acme-1"\nnode=~"gpu-0.*"'}
        defaultValue={matchers.join("\n")}
      />
    </Field>
  );
}

function create(form: FormData) {
  const start = text(form, "start");
  const body = {
    matchers: lines(form, "matchers"),
    starts_at: start ? new Date(start).toISOString() : null,
    duration: text(form, "duration"),
    comment: text(form, "comment"),
  };
  return client.POST("/api/silences", { body });
}

export function NewSilence({ label, matchers }: { label: string; matchers?: string[] }) {
  return (
    <DialogButton label={label} title="Silence alerts" submit="Silence" onSubmit={create}>
      <MatchersField matchers={matchers} required />
      <Field label="Duration" hint="Such as 30m, 4h or 2d. What still fires at its end pages then.">
        <input name="duration" required defaultValue="4h" />
      </Field>
      <Field label="Start" hint="In your time zone. Left empty, now.">
        <input name="start" type="datetime-local" />
      </Field>
      <Field label="Reason">
        <input name="comment" />
      </Field>
    </DialogButton>
  );
}
