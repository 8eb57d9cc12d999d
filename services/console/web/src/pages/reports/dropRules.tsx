import { parse, stringify } from "yaml";

import { client } from "../../api/client";
import { readCustomer } from "../../api/clusters";
import type { Customer } from "../../api/types";
import type { Editor } from "../../ui/edit";
import { CUSTOMER_READS, Field, text } from "../../ui/Form";
import { escapeRegExp } from "../explore/logQuery";

const NAME = "metric_relabel_configs";

export const dropRulesOf = ({ metric_relabel_configs: rules = [] }: Customer): string =>
  rules.length > 0 ? stringify(rules) : "";

function parseRules(yaml: string): unknown {
  const rules: unknown = parse(yaml) ?? [];
  if (!Array.isArray(rules)) throw new Error('the rules must be a list, each beginning with "- "');
  if (!rules.every((rule) => rule instanceof Object))
    throw new Error("each rule needs fields, such as source_labels, regex and action");
  return rules;
}

const dropping = (metric: string) =>
  stringify([{ source_labels: ["__name__"], regex: escapeRegExp(metric), action: "drop" }]);

export const hasDropRule = ({ metric_relabel_configs: rules = [] }: Customer, metric: string): boolean =>
  rules.some(
    ({ source_labels: labels, regex, action }) =>
      action === "drop" && labels?.join() === "__name__" && regex === escapeRegExp(metric),
  );

/** With `metric`, it opens with one more rule, which drops that. */
export const dropRulesEditor = (id: string, metric?: string): Editor<Customer> => ({
  title: `Drop rules of ${id}`,
  wide: true,
  readers: CUSTOMER_READS,
  read: () => readCustomer(id),
  values: (customer) => ({ [NAME]: dropRulesOf(customer) }),
  proposed: (customer) => ({
    [NAME]: dropRulesOf(customer) + (metric && !hasDropRule(customer, metric) ? dropping(metric) : ""),
  }),
  save: ({ form, headers }) =>
    client.PATCH("/api/customers/{id}", {
      params: { path: { id } },
      headers,
      body: { [NAME]: parseRules(text(form, NAME)) },
    }),
  fields: (values) => (
    <Field
      label="Rules"
      hint="Prometheus's metric_relabel_configs, applied in order as samples arrive. What they drop is lost, and what is stored stays. They leave alone the series that faults are found in."
    >
      <textarea
        name={NAME}
        className="mono"
        rows={14}
        wrap="off"
        spellCheck={false}
        placeholder={dropping("go_gc_duration_seconds")}
        defaultValue={values[NAME]}
      />
    </Field>
  ),
});
