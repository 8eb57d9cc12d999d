import { shownName } from "../../api/session";
import type { AuditEntry } from "../../api/types";
import { useSearchParam } from "../../router/searchParams";
import { Card } from "../../ui/Card";
import { KeyValueList } from "../../ui/KeyValueList";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { type Column, Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { useDebounced } from "../../ui/useDebounced";
import { usePagedList } from "../../ui/usePagedList";
import { AdminLayout } from "./AdminLayout";

const TYPING_PAUSE_MS = 300;

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Each value under its dotted path. */
function flatten(value: unknown, at: string[] = []): [string, string][] {
  if (isObject(value)) return Object.entries(value).flatMap(([name, inner]) => flatten(inner, [...at, name]));
  return value == null
    ? []
    : [[at.join(".") || "value", typeof value === "string" ? value : JSON.stringify(value)]];
}

/** Of a change, only what changed. */
function details(detail: unknown): Record<string, string> {
  if (!isObject(detail) || !isObject(detail.after)) return Object.fromEntries(flatten(detail));
  const [before, after] = [new Map(flatten(detail.before)), new Map(flatten(detail.after))];
  if (before.size === 0) return Object.fromEntries(after);
  const changed = [...before.keys(), ...after.keys()].filter((name) => before.get(name) !== after.get(name));
  return Object.fromEntries(
    changed.map((name) => [name, `${before.get(name) ?? "unset"} → ${after.get(name) ?? "unset"}`]),
  );
}

/** An entry that a search has found by its details alone shows them. */
const columns = (wanted: string): Column<AuditEntry>[] => [
  { title: "When", value: ({ at }) => at, cell: ({ at }) => <Time at={at} exact /> },
  { title: "Who", wrap: true, value: ({ actor }) => shownName(actor) },
  {
    title: "Change",
    wrap: true,
    value: ({ action, subject, detail }) => `${action} ${subject} ${JSON.stringify(details(detail))}`,
    cell: ({ at, actor, action, subject, detail }) => (
      <details open={!`${actor} ${action} ${subject}`.toLowerCase().includes(wanted.toLowerCase())}>
        <summary>
          <code>{action}</code> {subject}
        </summary>
        <KeyValueList pairs={{ time: at, ...details(detail) }} />
      </details>
    ),
  },
];

export default function AuditPage() {
  const [wanted, setWanted] = useSearchParam("contains");
  const contains = useDebounced(wanted.trim(), TYPING_PAUSE_MS);
  const [entries, more] = usePagedList("/api/audit", { contains });
  const filter = (
    <input
      type="search"
      aria-label="Search"
      placeholder="Name, setting or address"
      value={wanted}
      onChange={({ target }) => setWanted(target.value)}
    />
  );
  return (
    <AdminLayout title="Audit log" actions={filter}>
      <Card title="Who changed what, newest first" flush>
        <QueryBoundary query={entries}>
          {({ items }) => (
            <Table
              label="Audit log"
              rows={items}
              columns={columns(contains)}
              rowKey={({ id }) => id}
              limit={25}
              csv="audit"
              stacked
              empty="No entry matches."
            />
          )}
        </QueryBoundary>
        {more}
      </Card>
    </AdminLayout>
  );
}
