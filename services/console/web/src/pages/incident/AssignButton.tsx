import { useId, useState } from "react";

import { client } from "../../api/client";
import { readIncident, receiversOf } from "../../api/incidents";
import { useGet } from "../../api/query";
import { useSession } from "../../api/session";
import { EditButton } from "../../ui/edit";
import { Field, Options, STAFF_READ, text } from "../../ui/Form";

export function AssignButton({ id }: { id: number }) {
  const { name } = useSession();
  return (
    <EditButton
      label="Assign"
      title="Assign this incident"
      submit="Assign"
      readers={STAFF_READ}
      read={() => readIncident(id)}
      values={({ assignee }) => ({ assignee: assignee ?? "" })}
      proposed={({ assignee }) => ({ assignee: assignee ?? name })}
      save={({ form, headers }) =>
        client.POST("/api/incidents/{id}/assign", {
          params: { path: { id } },
          headers,
          body: { assignee: text(form, "assignee") || null },
        })
      }
      fields={({ assignee = "" }) => <AssigneeField initial={assignee} />}
    />
  );
}

function AssigneeField({ initial }: { initial: string }) {
  const [typed, setTyped] = useState(initial);
  const receivers = useGet("/api/receivers").data?.items;
  const { name: self } = useSession();
  const people = new Set([self, ...(receivers ?? []).flatMap(({ person }) => person ?? [])]);
  const assignee = typed.trim().toLowerCase();
  const told = receivers && receiversOf(assignee, receivers).map(({ name }) => name);
  const list = useId();
  return (
    <>
      <Field label="Assignee" hint="The name that they sign in with. Leave it empty to assign it to nobody.">
        <input
          name="assignee"
          list={list}
          autoComplete="off"
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
        />
      </Field>
      <datalist id={list}>
        <Options of={[...people]} />
      </datalist>
      <p role="status">
        {/* Nobody is told of what they take themselves. */}
        {told &&
          ![self.toLowerCase(), ""].includes(assignee) &&
          (told.length > 0
            ? `They are told through ${told.join(", ")}.`
            : "No receiver names this person, so they see it only under My incidents.")}
      </p>
    </>
  );
}
