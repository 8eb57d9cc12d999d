import { useState } from "react";

import { client } from "../../api/client";
import { readCustomer, SIGNALS } from "../../api/clusters";
import { hasStatus } from "../../api/errors";
import { useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { Customer } from "../../api/types";
import { humanize, number } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { Card } from "../../ui/Card";
import { type Edit, EditButton, type Values } from "../../ui/edit";
import { Checkbox, CUSTOMER_READS, Field, Options, text } from "../../ui/Form";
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
const LARGEST: Partial<Record<string, number>> = { timeout_seconds: 65_535, concurrency: 65_535 };
const RETENTIONS = [7, 30, 90, 400].map((days) => [String(days), `${days} days`] as const);

const COLUMNS: Column<Customer>[] = [
  {
    title: "Customer",
    value: ({ id }) => id,
    cell: ({ id }) => <Link to={links.cardinality(id)}>{id}</Link>,
  },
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
  const edit = { title: "Action", cell: (customer: Customer) => <EditLimits id={customer.id} /> };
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

const valuesOf = ({ limits, query_limits, retention, availability_target }: Customer): Values => ({
  ...Object.fromEntries([
    ...LIMITS.map(([name]) => [`limits.${name}`, String(limits[name] ?? "")] as const),
    ...QUERY_LIMITS.map(([name]) => [`query_limits.${name}`, String(query_limits[name] ?? "")] as const),
    ...SIGNALS.map((signal) => [`retention.${signal}`, String(retention[signal])] as const),
  ]),
  availability_target: String(availability_target ?? ""),
});

function EditLimits({ id }: { id: string }) {
  const save = async ({ form, current, headers, patch }: Edit<Customer>) => {
    const numbers = Object.keys(valuesOf(current)).map(
      (name) => [name, text(form, name) ? Number(text(form, name)) : null] as const,
    );
    const params = { path: { id }, query: { confirm: form.has("confirm") } };
    await client
      .PATCH("/api/customers/{id}", { params, headers, body: patch(Object.fromEntries(numbers)) })
      .catch((error: unknown) => {
        throw hasStatus(error, 409)
          ? new Error(error.message.replace(/confirm it to go on.*/, "tick the box to go on"))
          : error;
      });
  };
  return (
    <EditButton
      label="Edit"
      title={`Limits of ${id}`}
      wide
      readers={CUSTOMER_READS}
      read={() => readCustomer(id)}
      values={valuesOf}
      save={save}
      fields={(values, customer) => <LimitFields values={values} stored={customer} />}
    />
  );
}

function LimitFields({ values, stored }: { values: Values; stored: Customer }) {
  const [days, setDays] = useState(values);
  const shortens = SIGNALS.some((signal) => Number(days[`retention.${signal}`]) < stored.retention[signal]);
  const fields = (group: string, titles: [string, string][]) => (
    <div className="fields">
      {titles.map(([name, title]) => (
        <Field key={name} label={title}>
          <input
            name={`${group}.${name}`}
            type="number"
            min={1}
            max={LARGEST[name] ?? Number.MAX_SAFE_INTEGER}
            placeholder="Default"
            defaultValue={values[`${group}.${name}`]}
          />
        </Field>
      ))}
    </div>
  );
  return (
    <>
      <p className="muted">An empty field goes back to the default, which for most rates is no limit.</p>
      {fields("limits", LIMITS)}
      <h3>Each query</h3>
      {fields("query_limits", QUERY_LIMITS)}
      <h3>Retention</h3>
      <div className="fields">
        {SIGNALS.map((signal) => (
          <Field key={signal} label={humanize(signal)}>
            <select
              name={`retention.${signal}`}
              value={days[`retention.${signal}`]}
              onChange={({ target }) => setDays({ ...days, [target.name]: target.value })}
            >
              <Options of={RETENTIONS} />
            </select>
          </Field>
        ))}
      </div>
      {shortens && <Checkbox name="confirm" label="Delete the stored records that are older" />}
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
          defaultValue={values.availability_target}
        />
      </Field>
    </>
  );
}
