import { useState } from "react";

import { client, dataOf, IF_NEW, ifMatch, type Tagged, tagged, yamlBody } from "../../api/client";
import { useCustomerIds } from "../../api/clusters";
import { isConflict } from "../../api/errors";
import { useHasAccess, useSession } from "../../api/session";
import type { RuleFileWithText, RulePreview } from "../../api/types";
import { links } from "../../router/links";
import { navigate } from "../../router/navigation";
import { Notice } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Diff, diffLines } from "../../ui/Diff";
import {
  CUSTOMER_READS,
  Field,
  Filter,
  isSecondClick,
  Options,
  OWN_READ,
  Readers,
  useAction,
} from "../../ui/Form";
import { ErrorMessage, Loading } from "../../ui/status";
import { useDraft } from "../../ui/useDraft";
import { RulePreviewResult } from "./RulePreviewResult";

const EXAMPLE = `groups:
  - name: gpus
    rules:
      - alert: GpuHot
        expr: DCGM_FI_DEV_GPU_TEMP > 85
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.Hostname }} is at {{ $value }} °C"
`;

const HOURS = [
  ["1", "over the last hour"],
  ["24", "over the last day"],
  ["168", "over the last week"],
] as const;

const FLEET_READERS =
  "Only staff can read this, except for a rule with the label audience: customer. The customer whose series fired sees that rule, and its alert with the annotations.";

/** A file's text, and the revision that it began from. Without an `etag`, the file is a new one. */
interface Draft {
  name: string;
  customer: string;
  yaml: string;
  base: string;
  etag?: string;
}

const draftOf = ({ value: { name, customer, text }, etag }: Tagged<RuleFileWithText>): Draft => ({
  name,
  customer: customer ?? "",
  yaml: text ?? "",
  base: text ?? "",
  etag,
});

interface Props {
  /** Left out, it writes a new file. */
  name?: string;
  /** Left out where the file of that name has been deleted. */
  file?: Tagged<RuleFileWithText>;
}

export function RuleEditor({ name, file }: Props) {
  const session = useSession();
  const isOperator = useHasAccess("any-operator");
  const [draft, setDraft] = useDraft<Draft>(`rule file ${name ?? ""}`);
  // What was saved here stands in for the page's copy until that has been read again.
  const [saved, setSaved] = useState<{ replaces?: string; draft: Draft }>();
  const [savedEtag, setSavedEtag] = useState<string>();
  if (saved && saved.replaces !== file?.etag) setSaved(undefined);
  const [hours, setHours] = useState("24");
  const [preview, setPreview] = useState<{ of: string; result: RulePreview }>();
  const { busy, error, run } = useAction();

  const blank: Draft = { name: "", customer: session.customer ?? "", yaml: EXAMPLE, base: EXAMPLE };
  const stored = saved?.draft ?? (file && draftOf(file));
  if (name && !stored && !draft) return null;
  const shown = draft ?? stored ?? blank;
  const { yaml } = shown;
  // The file may have been made again for other readers since the draft began.
  const { customer } = stored ?? shown;
  const inputs = JSON.stringify([yaml, customer, hours]);
  const isBehind = shown.etag !== stored?.etag;
  const edit = (change: Partial<Draft>) =>
    setDraft(stored && change.yaml === stored.yaml ? undefined : { ...shown, ...change });

  const runPreview = async () => {
    setPreview(undefined);
    const start = new Date(Date.now() - Number(hours) * 3_600_000).toISOString();
    const params = { query: { customer, start } };
    setPreview({
      of: inputs,
      result: await dataOf(client.POST("/api/rule-previews", { params, ...yamlBody(yaml) })),
    });
  };
  const save = async (over: string | undefined) => {
    const id = shown.name.trim();
    if (!id) throw new Error("give the file a name");
    // The browser would read it as a step in the address.
    if (/^\.+$/.test(id)) throw new Error("the name needs more than dots");
    if (stored && !draft) return;
    const params = { path: { name: id }, query: { customer } };
    const call = client.PUT("/api/rules/{name}", {
      params,
      ...yamlBody(yaml, over ? ifMatch(over) : IF_NEW),
    });
    const { value, etag } = await tagged(call).catch((cause: unknown) => {
      if (!isConflict(cause)) throw cause;
      throw new Error(
        name
          ? "Nothing was saved: somebody else has changed this file since you began."
          : `the rule file ${id} exists already: edit that one, or choose another name`,
      );
    });
    setSaved({ replaces: file?.etag, draft: { ...shown, customer, base: yaml, etag } });
    setSavedEtag(etag);
    // What was typed while it was being saved goes on from the new revision.
    setDraft((latest) =>
      name && latest && latest.yaml !== yaml ? { ...latest, customer, base: yaml, etag } : undefined,
    );
    if (!name) navigate(links.ruleFile(value.name));
  };
  return (
    <>
      <Card title={name ? "Edit and preview" : "Write and preview"}>
        <div className="stack">
          {!name && (
            <div className="columns">
              <Field label="Name">
                <input
                  value={shown.name}
                  placeholder="gpu-heat"
                  onChange={({ target }) => edit({ name: target.value })}
                />
              </Field>
              {!session.customer && (
                <AudienceField value={customer} onChange={(chosen) => edit({ customer: chosen })} />
              )}
            </div>
          )}
          <Field
            label="YAML"
            hint="A Prometheus or Loki rule file, or PrometheusRule resources. A preview pages nobody."
          >
            <textarea
              className="mono"
              rows={14}
              wrap="off"
              spellCheck={false}
              value={yaml}
              onChange={({ target }) => edit({ yaml: target.value })}
            />
          </Field>
          <Readers>
            {session.customer
              ? `${OWN_READ} Its alerts go only to your own receivers.`
              : customer
                ? CUSTOMER_READS
                : FLEET_READERS}
          </Readers>
          {name && isBehind && !busy && (
            <Notice tone="warning" label="What they changed">
              <div className="stack">
                <strong>
                  Somebody has {stored ? "saved a newer revision" : "deleted this file"} since you began.
                </strong>
                {customer !== shown.customer && <p>It is now for {customer || "the whole fleet"}.</p>}
                {stored && <Diff label="Their change" lines={diffLines(shown.base, stored.yaml)} />}
                {isOperator && (
                  <div className="row">
                    <button className="danger" onClick={() => run(() => save(stored?.etag))}>
                      {stored ? "Replace theirs with mine" : "Create it again"}
                    </button>
                  </div>
                )}
              </div>
            </Notice>
          )}
          {error && <ErrorMessage error={error} />}
          <div className="row">
            {isOperator && (
              <button
                className="primary"
                aria-disabled={busy}
                onClick={(event) => {
                  if (!isSecondClick(event)) run(() => save(shown.etag));
                }}
              >
                Save
              </button>
            )}
            <button aria-disabled={busy} onClick={() => run(runPreview)}>
              Preview
            </button>
            <Filter label="Period of the preview" options={HOURS} value={hours} onChange={setHours} />
            {draft && <button onClick={() => setDraft(undefined)}>Discard draft</button>}
            <span className="muted" role="status">
              {draft
                ? "Not saved. The draft is kept in this browser"
                : savedEtag && savedEtag === stored?.etag && "Saved"}
            </span>
          </div>
        </div>
      </Card>
      {busy && <Loading />}
      {preview?.of === inputs && <RulePreviewResult preview={preview.result} />}
    </>
  );
}

function AudienceField({ value, onChange }: { value: string; onChange: (customer: string) => void }) {
  const customers = useCustomerIds();
  return (
    <Field label="For">
      <select value={value} onChange={({ target }) => onChange(target.value)}>
        <Options of={[["", "The whole fleet"], ...customers]} />
      </select>
    </Field>
  );
}
