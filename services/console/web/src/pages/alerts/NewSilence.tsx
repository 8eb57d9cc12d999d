import { client } from "../../api/client";
import { DialogButton } from "../../ui/Dialog";
import { Field, instant, lines, text } from "../../ui/Form";
import { MatchersField } from "./MatchersField";

function create(form: FormData) {
  const body = {
    matchers: lines(form, "matchers"),
    starts_at: instant(form, "start"),
    duration: text(form, "duration"),
    comment: text(form, "comment"),
  };
  return client.POST("/api/silences", { body });
}

export function NewSilence({ label, matchers }: { label: string; matchers?: string[] }) {
  return (
    <DialogButton label={label} title="Silence alerts" submit="Silence" onSubmit={create}>
      <MatchersField matchers={matchers} mutes />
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
