import type { ReactNode } from "react";

import { byName, number } from "../format";
import { useHistoryState } from "../router/historyState";
import { downloadCsv } from "./download";
import { EmptyState } from "./status";

export interface Column<Row> {
  title: string;
  /** What the column sorts by and exports, and shows unless it has a `cell`. */
  value?: (row: Row) => string | number | null | undefined;
  /** What it sorts by, where that is not its value. */
  rank?: (row: Row) => number;
  cell?: (row: Row) => ReactNode;
  numeric?: boolean;
  /** Left out on a phone. */
  minor?: boolean;
  /** Its text may take several lines. */
  wrap?: boolean;
}

interface Props<Row> {
  label: string;
  rows: Row[];
  columns: Column<Row>[];
  rowKey: (row: Row) => string | number;
  empty: ReactNode;
  /** Rows shown before "Show more". */
  limit?: number;
  /** Offers the rows as a CSV file of this name. */
  csv?: string;
  /** On a phone, each column that wraps has lines of its own. The cells must be clear without their headings. */
  stacked?: boolean;
}

interface Sort {
  title: string;
  descending: boolean;
}

function compare(a: string | number | null | undefined, b: typeof a): number {
  if (a == null || b == null) return Number(a != null) - Number(b != null);
  return typeof a === "number" && typeof b === "number" ? a - b : byName(String(a), String(b));
}

const classes = <Row,>({ numeric, minor, wrap }: Column<Row>) =>
  [numeric && "numeric", minor && "minor", wrap && "wrap"].filter(Boolean).join(" ");

function plain(value: string | number | null | undefined): string {
  return typeof value === "number" ? number(value) : value || "-";
}

/** Rows keep their order until a heading is pressed. */
export function Table<Row>({ label, rows, columns, rowKey, empty, limit = 50, csv, stacked }: Props<Row>) {
  const [sort, setSort] = useHistoryState<Sort | undefined>(`sort of ${label}`, undefined);
  const [shown, setShown] = useHistoryState(`rows of ${label}`, limit);
  if (rows.length === 0) return typeof empty === "string" ? <EmptyState title={empty} /> : empty;

  const sorting = columns.find(({ title }) => title === sort?.title);
  const by = sorting?.rank ?? sorting?.value;
  const sorted = by ? rows.toSorted((a, b) => compare(by(a), by(b)) * (sort?.descending ? -1 : 1)) : rows;
  const sortBy = ({ title, numeric = false }: Column<Row>) =>
    setSort({ title, descending: sort?.title === title ? !sort.descending : numeric });
  const exportAs = (name: string) => {
    const exported = columns.filter(({ value }) => value);
    const cells = sorted.map((row) => exported.map(({ value }) => value?.(row)));
    downloadCsv(name, [exported.map(({ title }) => title), ...cells]);
  };
  return (
    <>
      <div className="table" role="group" aria-label={label} tabIndex={0}>
        <table aria-label={label} className={stacked ? "stacked" : undefined}>
          <thead>
            <tr>
              {columns.map((column) => (
                <th
                  key={column.title}
                  scope="col"
                  className={classes(column)}
                  aria-sort={
                    sort?.title === column.title ? (sort.descending ? "descending" : "ascending") : undefined
                  }
                >
                  {column.value ? (
                    <button onClick={() => sortBy(column)}>{column.title}</button>
                  ) : (
                    column.title
                  )}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {sorted.slice(0, shown).map((row) => (
              <tr key={rowKey(row)}>
                {columns.map((column) => (
                  <td key={column.title} className={classes(column)}>
                    {column.cell ? column.cell(row) : plain(column.value?.(row))}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {(rows.length > shown || csv) && (
        <div className="table-foot">
          <span className="muted">
            {number(Math.min(shown, rows.length))} of {number(rows.length)}
          </span>
          {rows.length > shown && (
            <button className="quiet" onClick={() => setShown(shown + 100)}>
              Show more
            </button>
          )}
          {csv && (
            <button className="quiet" onClick={() => exportAs(csv)}>
              Export CSV
            </button>
          )}
        </div>
      )}
    </>
  );
}
