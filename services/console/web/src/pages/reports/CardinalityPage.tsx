import { useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { Cardinality, Customer } from "../../api/types";
import { number, quantity } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { useSearchParam } from "../../router/searchParams";
import { Notice } from "../../ui/Badge";
import { Card, Stat } from "../../ui/Card";
import { CodeBlock } from "../../ui/CodeBlock";
import { useEditor } from "../../ui/edit";
import { ActionButton, Filter } from "../../ui/Form";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { EmptyState } from "../../ui/status";
import { type Column, Table } from "../../ui/Table";
import { dropRulesEditor, dropRulesOf, hasDropRule } from "./dropRules";
import { ReportsLayout } from "./ReportsLayout";

const LIMIT = 100;
const NEAR_LIMIT = 0.8;

type Metric = Cardinality["metrics"][number];

function growth(now: number, before: number): string {
  if (now === before) return "0";
  const change = `${now > before ? "+" : "−"}${number(Math.abs(now - before))}`;
  return `${change} (${before === 0 ? "new" : quantity(Math.abs(now - before) / before, "ratio")})`;
}

const growthColumn = <Row,>(counts: (row: Row) => [now: number, before: number]): Column<Row> => ({
  title: "Growth",
  numeric: true,
  value: (row) => counts(row)[0] - counts(row)[1],
  cell: (row) => growth(...counts(row)),
});

const metricColumns = ({ customer, series: total }: Cardinality): Column<Metric>[] => [
  {
    title: "Metric",
    wrap: true,
    value: ({ name }) => name,
    cell: ({ name }) => (
      <Link
        to={links.metrics(`count by (cluster) ({__name__=${JSON.stringify(name)}, customer="${customer}"})`)}
      >
        {name}
      </Link>
    ),
  },
  { title: "Series", numeric: true, value: ({ series }) => series },
  { title: "Share", numeric: true, minor: true, cell: ({ series }) => quantity(series / total, "ratio") },
  growthColumn(({ series, previous_series }) => [series, previous_series]),
];

const LABELS: Column<Cardinality["labels"][number]>[] = [
  { title: "Label", wrap: true, value: ({ name }) => name },
  { title: "Values", numeric: true, value: ({ values }) => values },
  growthColumn(({ values, previous_values }) => [values, previous_values]),
  { title: "On series", numeric: true, minor: true, value: ({ series }) => series },
];

export default function CardinalityPage() {
  const customers = useGet("/api/customers");
  const ids = customers.data?.items.map(({ id }) => id) ?? [];
  const [chosen, setCustomer] = useSearchParam("customer");
  const id = chosen || ids[0];
  return (
    <ReportsLayout
      title="Cardinality"
      about="The metrics and labels that make up a customer's series. Growth is since the day before."
      actions={id && <Filter label="Customer" options={ids} value={id} onChange={setCustomer} />}
    >
      <QueryBoundary query={customers}>
        {({ items }) =>
          id ? (
            <CustomerCardinality key={id} id={id} customer={items.find((customer) => customer.id === id)} />
          ) : (
            <EmptyState title="There is no customer yet." />
          )
        }
      </QueryBoundary>
    </ReportsLayout>
  );
}

function CustomerCardinality({ id, customer }: { id: string; customer?: Customer }) {
  const isAdmin = useHasAccess("admin");
  const counts = useGet("/api/cardinality", { query: { customer: id, limit: LIMIT } });
  const { open, dialog } = useEditor();
  const drop: Column<Metric> = {
    title: "Action",
    cell: ({ name }) =>
      customer && hasDropRule(customer, name) ? (
        "Has a drop rule"
      ) : (
        <ActionButton
          className="quiet"
          aria-label={`Drop ${name}`}
          action={() => open(dropRulesEditor(id, name))}
        >
          Drop…
        </ActionButton>
      ),
  };
  const rules = customer && dropRulesOf(customer);
  const edit = <ActionButton action={() => open(dropRulesEditor(id))}>Edit</ActionButton>;
  return (
    <>
      <QueryBoundary query={counts}>
        {(found) => (
          <>
            <Totals counts={found} />
            <div className="columns">
              <Card title="Metrics with the most series" flush>
                <Table
                  label="Metrics"
                  rows={found.metrics}
                  columns={[...metricColumns(found), ...(isAdmin ? [drop] : [])]}
                  rowKey={({ name }) => name}
                  limit={15}
                  csv={`metrics-${id}`}
                  empty="No series has arrived."
                />
              </Card>
              <Card title="Labels with the most values" flush>
                <Table
                  label="Labels"
                  rows={found.labels}
                  columns={LABELS}
                  rowKey={({ name }) => name}
                  limit={15}
                  csv={`labels-${id}`}
                  empty="No series has arrived."
                />
              </Card>
            </div>
          </>
        )}
      </QueryBoundary>
      {customer && (
        <Card title="Drop rules" actions={isAdmin && edit}>
          {rules ? (
            <CodeBlock label="drop rules" text={rules} />
          ) : (
            <p className="muted">Nothing is dropped.</p>
          )}
        </Card>
      )}
      {dialog}
    </>
  );
}

function Totals({ counts }: { counts: Cardinality }) {
  const { series, previous_series, active_series: active, active_series_limit: limit } = counts;
  return (
    <>
      {active >= limit * NEAR_LIMIT && (
        <Notice tone="warning">
          {active >= limit
            ? "It is at its limit, so new series are refused."
            : "It is near its limit, where new series are refused."}{" "}
          Send fewer, or have an admin add a drop rule or raise the limit.
        </Notice>
      )}
      <div className="stats">
        <Stat
          title="Active series"
          note={`${quantity(active / limit, "ratio")} of the limit of ${number(limit)}, by estimate`}
        >
          {number(active)}
        </Stat>
        <Stat title="Series today" note="In UTC, with those that have stopped">
          {number(series)}
        </Stat>
        <Stat title="Growth" note={`From ${number(previous_series)} the day before`}>
          {growth(series, previous_series)}
        </Stat>
      </div>
    </>
  );
}
