import { useState } from "react";

import { headline } from "../../api/incidents";
import { useGet } from "../../api/query";
import type { Handover } from "../../api/types";
import { SeverityBadge, StateBadge } from "../../fleet/badges";
import { IncidentTable } from "../../fleet/IncidentTable";
import { TimelineList } from "../../fleet/TimelineList";
import { dateTime, inputTime, number, toMs } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { setSearchParams } from "../../router/searchParams";
import { rangeParams, type TimeRange, useTimeRange } from "../../router/timeRange";
import { Notice } from "../../ui/Badge";
import { Card, Stat } from "../../ui/Card";
import { FormDialog } from "../../ui/Dialog";
import { Field, Filter, text } from "../../ui/Form";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { type Column, Table } from "../../ui/Table";
import { historyEntry } from "./historyEntry";

const SHIFTS = [
  ["now-8h", "Last 8 hours"],
  ["now-12h", "Last 12 hours"],
  ["now-24h", "Last 24 hours"],
  ["now-3d", "Last 3 days"],
  ["now-7d", "Last 7 days"],
] as const;

const CHANGES: Column<Handover["changed"][number]>[] = [
  {
    title: "Incident, and what happened to it",
    wrap: true,
    cell: ({ incident, entries }) => (
      <div className="stack tight">
        <div className="row">
          <SeverityBadge severity={incident.severity} />
          <Link to={links.incident(incident.id)}>
            #{incident.id} {headline(incident)}
          </Link>
          <StateBadge incident={incident} />
          <span className="muted">{incident.cluster}</span>
        </div>
        <TimelineList entries={entries.map(historyEntry)} />
      </div>
    ),
  },
];

export default function HandoverPage() {
  const range = useTimeRange("now-12h");
  const handover = useGet(
    "/api/handover",
    { query: { since: rangeParams(range).start } },
    { pollMs: 15_000 },
  );
  return (
    <Page
      title="Handover"
      about={`From ${dateTime(range.start).slice(0, 16)} until now, without incidents that are grouped or only recorded.`}
      actions={<SincePicker range={range} />}
    >
      <QueryBoundary query={handover}>
        {({ opened, changed, waiting, truncated }) => (
          <>
            {truncated && (
              <Notice tone="warning">
                There is too much to list, so some is left out and the counts are too low.
              </Notice>
            )}
            <div className="stats">
              <Stat
                title="Still waiting"
                note={`${number(waiting.filter(({ state }) => state === "open").length)} not acknowledged`}
              >
                {number(waiting.length)}
              </Stat>
              <Stat
                title="Opened"
                note={`${number(opened.filter(({ state }) => state === "resolved").length)} resolved since`}
              >
                {number(opened.length)}
              </Stat>
              <Stat title="Changed" note="Of those that had opened before">
                {number(changed.length)}
              </Stat>
            </div>
            <Card title="Still waiting" flush>
              <IncidentTable label="Still waiting" incidents={waiting} limit={15} empty="Nothing waits." />
            </Card>
            <Card title="Opened" flush>
              <IncidentTable label="Opened" incidents={opened} limit={15} empty="No incident has opened." />
            </Card>
            <Card title="Changed" flush>
              <Table
                label="Changed"
                rows={changed}
                columns={CHANGES}
                rowKey={({ incident }) => incident.id}
                limit={15}
                empty="No incident has changed."
              />
            </Card>
          </>
        )}
      </QueryBoundary>
    </Page>
  );
}

function SincePicker({ range: { from, start } }: { range: TimeRange }) {
  const [editing, setEditing] = useState(false);
  const choose = (since: string | number) => setSearchParams({ from: since, to: null });
  const apply = (form: FormData) => {
    const since = toMs(text(form, "since"));
    if (since >= Date.now()) throw new Error("since: it must be in the past");
    choose(since);
  };
  const own = SHIFTS.some(([value]) => value === from)
    ? []
    : [[from, `Since ${dateTime(start).slice(5, 16)}`] as const];
  return (
    <>
      <Filter
        label="Shift"
        options={[...own, ...SHIFTS, ["custom", "Since a time…"]]}
        value={from}
        onChange={(value) => (value === "custom" ? setEditing(true) : choose(value))}
      />
      {editing && (
        <FormDialog
          title="Start of the shift"
          submit="Apply"
          onSubmit={apply}
          onClose={() => setEditing(false)}
        >
          <Field label="Since" hint="In your time zone.">
            <input name="since" type="datetime-local" step={1} required defaultValue={inputTime(start)} />
          </Field>
        </FormDialog>
      )}
    </>
  );
}
