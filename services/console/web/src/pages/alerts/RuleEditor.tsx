import { useState } from "react";

import { client, dataOf, get, yamlBody } from "../../api/client";
import { useCustomerIds } from "../../api/clusters";
import { formatLabels } from "../../api/prometheus";
import { useHasAccess } from "../../api/session";
import type { RuleFileWithText, RulePreview } from "../../api/types";
import { humanize, plural } from "../../format";
import { links } from "../../router/links";
import { navigate } from "../../router/navigation";
import { Notice } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Field, Filter, Options, useAction } from "../../ui/Form";
import { ErrorMessage, Loading } from "../../ui/status";
import { type Column, Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { summaryOf } from "./badges";
import { RuleProblems } from "./RuleProblems";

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

/** Edits `file`, or without one writes a new file. */
export function RuleEditor({ file }: { file?: RuleFileWithText }) {
  const isOperator = useHasAccess("operator");
  const customers = useCustomerIds();
  const [name, setName] = useState(file?.name ?? "");
  const [customer, setCustomer] = useState(file?.customer ?? "");
  const [draft, setDraft] = useState<{ yaml: string; revision?: number }>();
  const [hours, setHours] = useState("24");
  const [preview, setPreview] = useState<{ of: string; result: RulePreview }>();
  const { busy, error, run } = useAction();
  const yaml = draft?.yaml ?? file?.text ?? EXAMPLE;
  const inputs = JSON.stringify([yaml, customer, hours]);

  const runPreview = async () => {
    setPreview(undefined);
    const start = new Date(Date.now() - Number(hours) * 3_600_000).toISOString();
    const params = { query: { customer, start } };
    setPreview({
      of: inputs,
      result: await dataOf(client.POST("/api/rule-previews", { params, ...yamlBody(yaml) })),
    });
  };
  const save = async () => {
    const id = name.trim();
    if (!id) throw new Error("give the file a name");
    if (!file && (await get("/api/rules")).items.some((other) => other.name === id))
      throw new Error(`the rule file ${id} exists already: edit that one, or choose another name`);
    const params = { path: { name: id }, query: { customer } };
    const saved = await dataOf(client.PUT("/api/rules/{name}", { params, ...yamlBody(yaml) }));
    setDraft({ yaml, revision: saved.revision });
    if (!file) navigate(links.ruleFile(id));
  };
  return (
    <>
      <Card title={file ? "Edit and preview" : "Write and preview"}>
        <div className="stack">
          {!file && (
            <div className="columns">
              <Field label="Name">
                <input value={name} placeholder="gpu-heat" onChange={({ target }) => setName(target.value)} />
              </Field>
              <Field label="For">
                <select value={customer} onChange={({ target }) => setCustomer(target.value)}>
                  <Options of={[["", "The whole fleet"], ...customers]} />
                </select>
              </Field>
            </div>
          )}
          <Field
            label="YAML"
            hint="A Prometheus rule file, or PrometheusRule resources. A preview pages nobody."
          >
            <textarea
              className="mono"
              rows={14}
              wrap="off"
              spellCheck={false}
              value={yaml}
              onChange={({ target }) => setDraft({ yaml: target.value, revision: (draft ?? file)?.revision })}
            />
          </Field>
          {!customer && (
            <p className="muted">
              A fleet rule's alerts are for staff only, unless the rule has the label{" "}
              <code>audience: customer</code>. Then the customer whose series fired sees the alert, with its
              annotations.
            </p>
          )}
          {file && file.revision > (draft?.revision ?? Infinity) && (
            <Notice tone="warning">
              Somebody has saved a newer revision since you began. Saving replaces it.
            </Notice>
          )}
          {error && <ErrorMessage error={error} />}
          <div className="row">
            {isOperator && (
              <button className="primary" aria-disabled={busy} onClick={() => run(save)}>
                Save
              </button>
            )}
            <button aria-disabled={busy} onClick={() => run(runPreview)}>
              Preview
            </button>
            <Filter label="Period of the preview" options={HOURS} value={hours} onChange={setHours} />
            <span className="muted" role="status">
              {file && draft && (draft.yaml === file.text ? "Saved" : "Not saved")}
            </span>
          </div>
        </div>
      </Card>
      {busy && <Loading />}
      {preview?.of === inputs && <PreviewResult preview={preview.result} />}
    </>
  );
}

const PAGES: Column<RulePreview["pages"][number]>[] = [
  { title: "When", value: ({ at }) => at, cell: ({ at }) => <Time at={at} exact /> },
  { title: "Page", wrap: true, value: ({ title }) => title },
  { title: "Why", minor: true, value: ({ reason }) => humanize(reason) },
  { title: "Receiver", minor: true, value: ({ receiver }) => receiver },
  { title: "Alerts", minor: true, numeric: true, value: ({ alerts }) => alerts },
];

const ALERTS: Column<RulePreview["alerts"][number]>[] = [
  {
    title: "From",
    value: ({ starts_at }) => starts_at,
    cell: ({ starts_at }) => <Time at={starts_at} exact />,
  },
  {
    title: "Alert",
    wrap: true,
    value: summaryOf,
    cell: (alert) => (
      <div className="stack tight">
        {summaryOf(alert)}
        <code className="muted minor">{formatLabels(alert.labels)}</code>
      </div>
    ),
  },
  {
    title: "Until",
    minor: true,
    cell: ({ ends_at }) => (ends_at ? <Time at={ends_at} exact /> : "Still firing"),
  },
];

function PreviewResult({ preview: { pages, alerts, troubles } }: { preview: RulePreview }) {
  return (
    <>
      {troubles.length > 0 && (
        <Card title="Troubles">
          <div className="stack tight">
            <RuleProblems troubles={troubles} named />
          </div>
        </Card>
      )}
      <Card title={`It would have sent ${plural(pages.length, "page")}`} flush>
        <Table
          label="Previewed pages"
          rows={pages}
          columns={PAGES}
          rowKey={(page) => pages.indexOf(page)}
          limit={10}
          empty="Nobody would have been paged."
        />
      </Card>
      {alerts.length > 0 && (
        <Card title={`${plural(alerts.length, "alert")} would have fired`} flush>
          <Table
            label="Previewed alerts"
            rows={alerts}
            columns={ALERTS}
            rowKey={(alert) => alerts.indexOf(alert)}
            limit={10}
            empty=""
          />
        </Card>
      )}
    </>
  );
}
