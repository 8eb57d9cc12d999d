import { useState } from "react";
import { stringify } from "yaml";

import { client, dataOf, tagged, yamlBody } from "../../api/client";
import type { Applied } from "../../api/types";
import { humanize } from "../../format";
import { Notice } from "../../ui/Badge";
import { Diff } from "../../ui/Diff";
import { EditButton } from "../../ui/edit";
import { ActionButton, Field, STAFF_READ, text } from "../../ui/Form";

const HINT = (
  <>
    Alertmanager's <code>route</code> and <code>inhibit_rules</code>, or a whole alertmanager.yml. A route may
    also have <code>{"escalate: [{after: 15m, receiver: second-line}]"}</code>.
  </>
);

export function EditRoutesButton() {
  return (
    <EditButton
      label="Edit routes"
      className="primary"
      title="Edit the routes"
      wide
      readers={STAFF_READ}
      read={() => tagged(client.GET("/api/routes"))}
      values={(routing) => ({ yaml: stringify(routing) })}
      save={({ form, headers }) => client.PUT("/api/routes", yamlBody(text(form, "yaml"), headers))}
      fields={({ yaml = "" }) => <RoutesField initial={yaml} />}
    />
  );
}

function RoutesField({ initial }: { initial: string }) {
  const [yaml, setYaml] = useState(initial);
  const [checked, setChecked] = useState<{ yaml: string; result: Applied }>();
  const check = async () => {
    const params = { query: { dry_run: true } };
    setChecked({
      yaml,
      result: await dataOf(client.POST("/api/alerting-config", { params, ...yamlBody(yaml) })),
    });
  };
  return (
    <>
      <Field label="YAML" hint={HINT}>
        <textarea
          name="yaml"
          className="mono"
          rows={16}
          spellCheck={false}
          wrap="off"
          value={yaml}
          onChange={({ target }) => setYaml(target.value)}
        />
      </Field>
      <div className="row">
        <ActionButton action={check}>Show what would change</ActionButton>
      </div>
      {checked?.yaml === yaml && <DryRun result={checked.result} />}
    </>
  );
}

function DryRun({ result: { changes, unlisted, warnings } }: { result: Applied }) {
  return (
    <div className="stack" role="group" aria-label="What would change">
      {changes.length === 0 && <p>Nothing would change.</p>}
      {changes.map(({ action, kind, name, diff }) => (
        <div key={`${kind} ${name}`}>
          {humanize(action)} {kind} {name}
          {diff.length > 0 && <Diff label={`Changes to ${kind} ${name}`} lines={diff} />}
        </div>
      ))}
      {unlisted.length > 0 && <p>Not listed, and kept: {unlisted.join(", ")}.</p>}
      {warnings.map((warning) => (
        <Notice key={warning} tone="warning">
          {warning}
        </Notice>
      ))}
    </div>
  );
}
