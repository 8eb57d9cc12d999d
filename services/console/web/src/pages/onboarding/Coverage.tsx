import { useState } from "react";

import type { ClusterStatus, CoverageCheck } from "../../api/types";
import { humanize } from "../../format";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { CodeBlock } from "../../ui/CodeBlock";
import { Checkbox } from "../../ui/Form";
import { type Column, Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { TextWithCode } from "./RefusalTable";

const TONES = { covered: "good", partial: "warning", stale: "critical", missing: "critical" } as const;

const COLUMNS: Column<CoverageCheck>[] = [
  {
    title: "State",
    value: ({ state }) => state,
    cell: ({ state }) => <Badge tone={TONES[state]}>{humanize(state)}</Badge>,
  },
  {
    title: "Detects",
    wrap: true,
    value: ({ detects }) => detects,
    cell: ({ detects, fix, state, last_seen_at }) => (
      <>
        {humanize(detects)}
        {state === "stale" && last_seen_at && (
          <p>
            Last seen <Time at={last_seen_at} />
          </p>
        )}
        {fix && (
          <p className="muted">
            <TextWithCode text={fix} />
          </p>
        )}
      </>
    ),
  },
  {
    title: "Covered",
    numeric: true,
    minor: true,
    value: (c) => (c.expected ? `${c.covered} of ${c.expected}` : null),
  },
];

export function Coverage({ coverage: { checks, dcgm_counters, hints } }: Pick<ClusterStatus, "coverage">) {
  const [all, setAll] = useState(false);
  // What has stopped comes first, so that the table's limit does not hide it.
  const gaps = checks
    .filter(({ state }) => state !== "covered")
    .sort((a, b) => Number(b.state === "stale") - Number(a.state === "stale"));
  const actions = (
    <>
      <span className="muted">
        {checks.length - gaps.length} of {checks.length} checks are covered
      </span>
      <Checkbox label="Show those too" checked={all} onChange={() => setAll(!all)} />
    </>
  );
  return (
    <Card title="4. Check coverage" actions={actions} flush>
      <Table
        label="Coverage"
        rows={all ? checks : gaps}
        columns={COLUMNS}
        rowKey={({ id }) => id}
        limit={all ? 50 : 6}
        key={String(all)}
        empty="Every kind of fault can be seen."
      />
      <details className="card-body">
        <summary>Exporter settings that panels and jobs need</summary>
        {hints.map((hint) => (
          <p key={hint} className="muted">
            <TextWithCode text={hint} />
          </p>
        ))}
      </details>
      {dcgm_counters && (
        <details className="card-body">
          <summary>The merged field list for dcgm-exporter</summary>
          <CodeBlock label="dcgm-exporter's fields" text={dcgm_counters} />
        </details>
      )}
    </Card>
  );
}
