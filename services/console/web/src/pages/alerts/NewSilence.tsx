import { client } from "../../api/client";
import { useHasAccess } from "../../api/session";
import { DialogButton } from "../../ui/Dialog";
import { Field, instant, lines, OWN_READ, STAFF_READ, text } from "../../ui/Form";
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
  const isStaff = useHasAccess("staff");
  return (
    <DialogButton
      label={label}
      title="Silence alerts"
      submit="Silence"
      readers={isStaff ? STAFF_READ : OWN_READ}
      onSubmit={create}
    >
      {!isStaff && <p className="muted">It mutes only your own receivers. Our on-call is still paged.</p>}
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
