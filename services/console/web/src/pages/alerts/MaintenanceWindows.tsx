import { client, IF_NEW, type Precondition, tagged } from "../../api/client";
import { isConflict } from "../../api/errors";
import { useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { MaintenanceWindow } from "../../api/types";
import { humanize } from "../../format";
import { Card } from "../../ui/Card";
import { DialogButton } from "../../ui/Dialog";
import { type Editor, ticked, useEditor, type Values } from "../../ui/edit";
import { ActionButton, Checkbox, Field, lines, STAFF_READ, text } from "../../ui/Form";
import { Chips } from "../../ui/KeyValueList";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { type Column, Table } from "../../ui/Table";
import { MatchersField } from "./MatchersField";

const WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"] as const;
const short = (weekday: string) => humanize(weekday.slice(0, 3));

const COLUMNS: Column<MaintenanceWindow>[] = [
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

const save = (
  form: FormData,
  { name, owner }: Pick<MaintenanceWindow, "name" | "owner">,
  headers: Precondition,
) =>
  client.POST("/api/maintenance-windows", {
    headers,
    body: {
      name,
      matchers: lines(form, "matchers"),
      weekdays: WEEKDAYS.filter((day) => form.has(day)),
      start: text(form, "start"),
      duration: text(form, "duration"),
      time_zone: text(form, "time_zone") || null,
      owner,
    },
  });

const create = (form: FormData) =>
  save(form, { name: text(form, "name") }, IF_NEW).catch((error: unknown) => {
    throw isConflict(error)
      ? new Error("name: a window has it already. Edit that one, or choose another")
      : error;
  });

const editor = (name: string): Editor<MaintenanceWindow> => ({
  title: `Edit ${name}`,
  readers: STAFF_READ,
  read: () => tagged(client.GET("/api/maintenance-windows/{name}", { params: { path: { name } } })),
  values: ({ matchers, weekdays, start, duration, time_zone }) => ({
    matchers: matchers.join("\n"),
    ...Object.fromEntries(WEEKDAYS.map((day) => [day, ticked(weekdays?.includes(day))])),
    start,
    duration,
    time_zone: time_zone ?? "UTC",
  }),
  save: ({ form, current, headers }) => save(form, current, headers),
  fields: (values) => <WindowFields values={values} />,
});

const remover = (name: string): Editor<MaintenanceWindow> => ({
  ...editor(name),
  title: `Delete ${name}`,
  submit: "Delete",
  danger: true,
  readers: undefined,
  save: ({ headers }) =>
    client.DELETE("/api/maintenance-windows/{name}", { params: { path: { name } }, headers }),
  fields: () => <p>What it mutes will page at those times again.</p>,
});

export function MaintenanceWindows() {
  const isOperator = useHasAccess("operator");
  const windows = useGet("/api/maintenance-windows");
  const { open, dialog } = useEditor();
  const actions: Column<MaintenanceWindow> = {
    title: "Actions",
    cell: ({ name }) => (
      <div className="row">
        <ActionButton action={() => open(editor(name))}>Edit</ActionButton>
        <ActionButton action={() => open(remover(name))}>Delete</ActionButton>
      </div>
    ),
  };
  const add = (
    <DialogButton
      label="Add window"
      title="Maintenance window"
      submit="Save"
      readers={STAFF_READ}
      onSubmit={create}
    >
      <Field label="Name">
        <input name="name" required />
      </Field>
      <WindowFields
        values={{
          start: "22:00",
          duration: "4h",
          time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
        }}
      />
    </DialogButton>
  );
  return (
    <Card title="Every week" actions={isOperator && add} flush>
      <QueryBoundary query={windows}>
        {({ items }) => (
          <Table
            stacked
            label="Maintenance windows"
            rows={items}
            columns={isOperator ? [...COLUMNS, actions] : COLUMNS}
            rowKey={({ name }) => name}
            empty="There is no maintenance window."
          />
        )}
      </QueryBoundary>
      {dialog}
    </Card>
  );
}

function WindowFields({ values }: { values: Values }) {
  return (
    <>
      <MatchersField matchers={values.matchers?.split("\n")} mutes />
      <div className="row" role="group" aria-label="Days">
        {WEEKDAYS.map((day) => (
          <Checkbox key={day} name={day} label={short(day)} defaultChecked={Boolean(values[day])} />
        ))}
        <small>With none ticked, it is every day.</small>
      </div>
      <Field label="Start">
        <input name="start" type="time" required defaultValue={values.start} />
      </Field>
      <Field label="Duration">
        <input name="duration" required defaultValue={values.duration} />
      </Field>
      <Field label="Time zone">
        <input name="time_zone" defaultValue={values.time_zone} />
      </Field>
    </>
  );
}
