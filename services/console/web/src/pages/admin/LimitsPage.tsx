import { useState } from "react";

import { client } from "../../api/client";
import { SIGNALS } from "../../api/clusters";
import { ApiError } from "../../api/errors";
import { useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { Customer } from "../../api/types";
import { humanize, number } from "../../format";
import { Card } from "../../ui/Card";
import { DialogButton } from "../../ui/Dialog";
import { Checkbox, Field, Options, text } from "../../ui/Form";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { type Column, Table } from "../../ui/Table";
import { AdminLayout } from "./AdminLayout";

const LIMITS: [keyof Customer["limits"], string][] = [
  ["active_series", "Active series"],
  ["samples_per_second", "Samples a second"],
  ["log_bytes_per_second", "Log bytes a second"],
  ["spans_per_second", "Spans a second"],
  ["queries_per_minute", "Queries a minute"],
  ["kernel_lines_per_second", "Kernel lines a second"],
  ["health_samples_per_second", "Health samples a second"],
];
const QUERY_LIMITS: [keyof Customer["query_limits"], string][] = [
  ["timeout_seconds", "Seconds a query"],
  ["max_samples", "Samples a query"],
  ["max_series", "Series a query"],
  ["max_bytes", "Bytes a query"],
  ["concurrency", "Queries at once"],
];
const RETENTIONS = [7, 30, 90, 400].map((days) => [String(days), `${days} days`] as const);

const COLUMNS: Column<Customer>[] = [
  { title: "Customer", value: ({ id }) => id },
  ...LIMITS.slice(0, 5).map(([name, title], index): Column<Customer> => ({
    title,
    numeric: true,
    minor: index > 0,
    value: ({ limits }) => limits[name] ?? Infinity,
    cell: ({ limits: { [name]: limit } }) =>
      limit ? number(limit) : <span className="muted">No limit</span>,
  })),
  {
    title: "Kept for",
    minor: true,
    cell: ({ retention }) =>
      SIGNALS.every((signal) => retention[signal] === retention.metrics)
        ? `${retention.metrics} days`
        : SIGNALS.map((signal) => `${signal} ${retention[signal]} d`).join(", "),
  },
  {
    title: "Target",
    numeric: true,
    minor: true,
    value: ({ availability_target }) => availability_target,
    cell: ({ availability_target: percent }) => (percent == null ? "-" : `${percent}%`),
  },
];

export default function LimitsPage() {
  const customers = useGet("/api/customers");
  const edit = { title: "Action", cell: (customer: Customer) => <EditLimits customer={customer} /> };
  const columns = useHasAccess("admin") ? [...COLUMNS, edit] : COLUMNS;
  return (
    <AdminLayout title="Limits">
      <Card
        title="By customer"
        actions={<span className="muted">Past a rate, shippers keep their data and try again</span>}
        flush
      >
        <QueryBoundary query={customers}>
          {({ items }) => (
            <Table
              label="Limits"
              rows={items}
              columns={columns}
              rowKey={({ id }) => id}
              empty="A customer is added with its first cluster."
            />
          )}
        </QueryBoundary>
      </Card>
    </AdminLayout>
  );
}

function EditLimits({
  customer: { id, limits, query_limits, retention, availability_target },
}: {
  customer: Customer;
}) {
  const [asksToConfirm, setAsksToConfirm] = useState(false);
  const save = async (form: FormData) => {
    const read = (names: readonly string[]) =>
      Object.fromEntries(names.map((name) => [name, text(form, name) ? Number(text(form, name)) : null]));
    const saving = client.PATCH("/api/customers/{id}", {
      params: { path: { id }, query: { confirm: form.has("confirm") } },
      body: {
        limits: read(LIMITS.map(([name]) => name)),
        query_limits: read(QUERY_LIMITS.map(([name]) => name)),
        retention: read(SIGNALS),
        ...read(["availability_target"]),
      },
    });
    try {
      await saving;
      setAsksToConfirm(false);
    } catch (error) {
      setAsksToConfirm(error instanceof ApiError && error.status === 409);
      throw error;
    }
  };
  const fields = <Name extends string>(
    titles: [Name, string][],
    values: Partial<Record<Name, number | null>>,
  ) => (
    <div className="fields">
      {titles.map(([name, title]) => (
        <Field key={name} label={title}>
          <input name={name} type="number" min={1} placeholder="Default" defaultValue={values[name] ?? ""} />
        </Field>
      ))}
    </div>
  );
  return (
    <DialogButton label="Edit" title={`Limits of ${id}`} wide submit="Save" onSubmit={save}>
      <p className="muted">An empty field goes back to the default, which for most rates is no limit.</p>
      {fields(LIMITS, limits)}
      <h3>Each query</h3>
      {fields(QUERY_LIMITS, query_limits)}
      <h3>Retention</h3>
      <div className="fields">
        {SIGNALS.map((signal) => (
          <Field key={signal} label={humanize(signal)}>
            <select name={signal} defaultValue={retention[signal]}>
              <Options of={RETENTIONS} />
            </select>
          </Field>
        ))}
      </div>
      <h3>Reports</h3>
      <Field
        label="Availability target"
        hint="In percent, such as 99.5. Reports show how much of the loss that it allows is spent."
      >
        <input
          name="availability_target"
          type="number"
          step="any"
          placeholder="None"
          defaultValue={availability_target ?? ""}
        />
      </Field>
      {asksToConfirm && <Checkbox name="confirm" label="Delete the stored records that are older" />}
    </DialogButton>
  );
}
