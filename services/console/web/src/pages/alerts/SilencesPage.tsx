import { client } from "../../api/client";
import { POLL_MS, useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { MaintenanceWindow, Silence } from "../../api/types";
import { ago, humanize, toMs } from "../../format";
import { useSearchParam } from "../../router/searchParams";
import { Card } from "../../ui/Card";
import { DialogButton } from "../../ui/Dialog";
import { ActionButton, Checkbox, Field, lines, text } from "../../ui/Form";
import { Chips } from "../../ui/KeyValueList";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { type Column, Table } from "../../ui/Table";
import { usePagedList } from "../../ui/usePagedList";
import { AlertingLayout } from "./AlertingLayout";
import { MatchersField } from "./MatchersField";
import { NewSilence } from "./NewSilence";

const WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"] as const;
const short = (weekday: string) => humanize(weekday.slice(0, 3));
const hasEnded = ({ ends_at }: Silence) => toMs(ends_at) <= Date.now();

function when(silence: Silence): string {
  if (hasEnded(silence)) return `Ended ${ago(silence.ends_at)}`;
  return toMs(silence.starts_at) > Date.now()
    ? `Starts ${ago(silence.starts_at)}`
    : `Ends ${ago(silence.ends_at)}`;
}

const SILENCES: Column<Silence>[] = [
  {
    title: "Mutes",
    wrap: true,
    cell: ({ matchers, comment }) => (
      <>
        <Chips items={matchers} />
        <p className="muted">{comment}</p>
      </>
    ),
  },
  { title: "Owner", minor: true, value: ({ owner }) => owner },
  { title: "When", value: ({ ends_at }) => toMs(ends_at), cell: when },
];
const END: Column<Silence> = {
  title: "Action",
  cell: (silence) =>
    !hasEnded(silence) && (
      <ActionButton
        action={() => client.DELETE("/api/silences/{id}", { params: { path: { id: silence.id } } })}
      >
        End now
      </ActionButton>
    ),
};

const WINDOWS: Column<MaintenanceWindow>[] = [
  { title: "Name", value: ({ name }) => name },
  { title: "Mutes", wrap: true, cell: ({ matchers }) => <Chips items={matchers} /> },
  {
    title: "When",
    wrap: true,
    cell: ({ weekdays = [], start, time_zone, duration }) =>
      `${weekdays.map(short).join(", ") || "Every day"} at ${start} ${time_zone ?? "UTC"}, for ${duration}`,
  },
  { title: "Owner", minor: true, value: ({ owner }) => owner },
];
const CHANGE: Column<MaintenanceWindow> = {
  title: "Actions",
  cell: (weekly) => (
    <div className="row">
      <EditWindow weekly={weekly} />
      <DialogButton
        label="Delete"
        title={`Delete ${weekly.name}`}
        submit="Delete"
        danger
        onSubmit={() =>
          client.DELETE("/api/maintenance-windows/{name}", { params: { path: { name: weekly.name } } })
        }
      >
        <p>What it mutes will page at those times again.</p>
      </DialogButton>
    </div>
  ),
};

export default function SilencesPage() {
  const isOperator = useHasAccess("operator");
  const [expired, setExpired] = useSearchParam("expired");
  const [silences, more] = usePagedList(
    "/api/silences",
    { expired: Boolean(expired) },
    { pollMs: 5 * POLL_MS },
  );
  const windows = useGet("/api/maintenance-windows");
  const actions = (
    <>
      <Checkbox
        label="Ended ones too"
        checked={Boolean(expired)}
        onChange={() => setExpired(expired ? "" : "1")}
      />
      {isOperator && <NewSilence label="Add silence" />}
    </>
  );
  return (
    <AlertingLayout title="Silences">
      <Card title="Once" actions={actions} flush>
        <QueryBoundary query={silences}>
          {({ items }) => (
            <Table
              stacked
              label="Silences"
              rows={items}
              columns={isOperator ? [...SILENCES, END] : SILENCES}
              rowKey={({ id }) => id}
              empty="Nothing is silenced."
            />
          )}
        </QueryBoundary>
        {more}
      </Card>
      <Card title="Every week" actions={isOperator && <EditWindow />} flush>
        <QueryBoundary query={windows}>
          {({ items }) => (
            <Table
              stacked
              label="Maintenance windows"
              rows={items}
              columns={isOperator ? [...WINDOWS, CHANGE] : WINDOWS}
              rowKey={({ name }) => name}
              empty="There is no maintenance window."
            />
          )}
        </QueryBoundary>
      </Card>
    </AlertingLayout>
  );
}

function EditWindow({ weekly }: { weekly?: MaintenanceWindow }) {
  const save = (form: FormData) =>
    client.POST("/api/maintenance-windows", {
      body: {
        name: text(form, "name"),
        matchers: lines(form, "matchers"),
        weekdays: WEEKDAYS.filter((day) => form.getAll("weekdays").includes(day)),
        start: text(form, "start"),
        duration: text(form, "duration"),
        time_zone: text(form, "time_zone") || null,
        owner: weekly?.owner,
      },
    });
  const zone = weekly ? (weekly.time_zone ?? "UTC") : Intl.DateTimeFormat().resolvedOptions().timeZone;
  return (
    <DialogButton
      label={weekly ? "Edit" : "Add window"}
      title="Maintenance window"
      submit="Save"
      onSubmit={save}
    >
      <Field label="Name" hint={!weekly && "It replaces a window of the same name."}>
        <input name="name" required readOnly={Boolean(weekly)} defaultValue={weekly?.name} />
      </Field>
      <MatchersField matchers={weekly?.matchers} mutes />
      <div className="row" role="group" aria-label="Days">
        {WEEKDAYS.map((day) => (
          <Checkbox
            key={day}
            name="weekdays"
            value={day}
            label={short(day)}
            defaultChecked={weekly?.weekdays?.includes(day)}
          />
        ))}
        <small>With none ticked, it is every day.</small>
      </div>
      <Field label="Start">
        <input name="start" type="time" required defaultValue={weekly?.start ?? "22:00"} />
      </Field>
      <Field label="Duration">
        <input name="duration" required defaultValue={weekly?.duration ?? "4h"} />
      </Field>
      <Field label="Time zone">
        <input name="time_zone" defaultValue={zone} />
      </Field>
    </DialogButton>
  );
}
