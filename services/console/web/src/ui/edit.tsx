/** Forms that change something stored. Each opens on a fresh copy, and undoes nobody's change unseen. */

import { Fragment, type ReactNode, useState } from "react";

import { ifMatch, type Precondition, type Tagged } from "../api/client";
import { isConflict } from "../api/errors";
import { humanize } from "../format";
import { Notice } from "./Badge";
import { FormDialog } from "./Dialog";
import { Diff, diffLines } from "./Diff";
import { ActionButton, controlOf, type FormProps, labelOf, text } from "./Form";

/** The text of a form's controls, by their names. */
export type Values = Record<string, string>;

/** A checkbox's text. */
export const ticked = (checked: boolean | undefined): string => (checked ? "on" : "");

export interface Edit<T> {
  form: FormData;
  /** The server's copy, which `headers` name. */
  current: T;
  headers: Precondition;
  /** A JSON merge patch of those `settings` whose controls were changed. */
  patch: (settings: Record<string, unknown>) => Record<string, unknown>;
}

export interface Editor<T> extends Partial<Pick<FormProps, "submit" | "danger" | "readers">> {
  title: string;
  wide?: boolean;
  read: () => Promise<Tagged<T>>;
  values: (stored: T) => Values;
  /** Changes that the form opens with. */
  proposed?: (stored: T) => Values;
  save: (edit: Edit<T>) => unknown;
  /** Draws the controls, starting from `values`. */
  fields: (values: Values, stored: T) => ReactNode;
}

/** A dot in a name nests. */
export function nested(settings: Record<string, unknown>): Record<string, unknown> {
  const patch: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(settings)) {
    const [outer = name, inner] = name.split(".");
    patch[outer] = inner ? { ...(patch[outer] as object | undefined), [inner]: value } : value;
  }
  return patch;
}

const differing = (a: Values, b: Values) =>
  Object.keys(a).filter((name) => a[name]?.trim() !== b[name]?.trim());

interface Change {
  label: string;
  before: string;
  after: string;
  /** The user has typed something else there. */
  contested: boolean;
}

function EditDialog<T>({
  editor,
  opened,
  onClose,
}: {
  editor: Editor<T>;
  opened: Tagged<T>;
  onClose: () => void;
}) {
  const { read, values, proposed, save, fields, submit = "Save", ...dialog } = editor;
  const [{ base, mine, theirs }, setState] = useState<{ base: Tagged<T>; mine?: Values; theirs?: Change[] }>({
    base: opened,
    mine: proposed?.(opened.value),
  });
  const stored = values(base.value);

  const send = async (form: FormData, element: HTMLFormElement) => {
    const editable = Object.keys(stored).filter((name) => controlOf(element, name));
    const typed = Object.fromEntries(editable.map((name) => [name, text(form, name)]));
    const changed = differing(typed, stored);
    if (editable.length > 0 && changed.length === 0) return;
    const patch: Edit<T>["patch"] = (settings) =>
      nested(Object.fromEntries(Object.entries(settings).filter(([name]) => changed.includes(name))));
    try {
      await save({ form, current: base.value, headers: ifMatch(base.etag), patch });
    } catch (error) {
      if (!isConflict(error)) throw error;
      const current = await read();
      const now = values(current.value);
      // From the controls, since the user may have typed on meanwhile.
      const latest = new FormData(element);
      const kept = Object.fromEntries(editable.map((name) => [name, text(latest, name)]));
      const own = differing(kept, stored);
      setState({
        base: current,
        mine: Object.fromEntries(own.map((name) => [name, text(latest, name)])),
        theirs: differing(now, stored).map((name) => ({
          label: labelOf(element, name) ?? humanize(name),
          before: stored[name] ?? "",
          after: now[name] ?? "",
          contested: own.includes(name) && kept[name] !== now[name]?.trim(),
        })),
      });
      throw new Error("Nothing was saved: somebody else has changed this since you opened it.", {
        cause: error,
      });
    }
  };
  const overrules = theirs?.some(({ contested }) => contested);
  return (
    <FormDialog
      {...dialog}
      submit={overrules ? `${submit} anyway` : submit}
      onSubmit={send}
      onClose={onClose}
    >
      <Fragment key={base.etag}>{fields({ ...stored, ...mine }, base.value)}</Fragment>
      {theirs && <TheirChanges changes={theirs} />}
    </FormDialog>
  );
}

function TheirChanges({ changes }: { changes: Change[] }) {
  const shown = (value: string) => (value ? <code>{value}</code> : "unset");
  return (
    <Notice tone="warning" label="What they changed">
      <div className="stack tight">
        <strong>What they changed</strong>
        {changes.length === 0 && <p>Something that is not shown here.</p>}
        {changes.map(({ label, before, after, contested }) => {
          const isLong = (before + after).includes("\n");
          return (
            <div key={label}>
              {label}:{" "}
              {!isLong && (
                <>
                  {shown(before)} → {shown(after)}.{" "}
                </>
              )}
              {contested && <strong>You changed this too, and yours would replace theirs.</strong>}
              {isLong && <Diff label={`Their change to ${label}`} lines={diffLines(before, after)} />}
            </div>
          );
        })}
      </div>
    </Notice>
  );
}

/** For a table, where the dialog must outlive a row that somebody else deletes. Draw `dialog` outside it. */
export function useEditor() {
  const [dialog, setDialog] = useState<ReactNode>();
  const open = async <T,>(editor: Editor<T>) =>
    setDialog(
      <EditDialog editor={editor} opened={await editor.read()} onClose={() => setDialog(undefined)} />,
    );
  return { open, dialog };
}

export function EditButton<T>({
  label,
  className,
  ...editor
}: { label: string; className?: string } & Editor<T>) {
  const { open, dialog } = useEditor();
  return (
    <>
      <ActionButton className={className} action={() => open(editor)}>
        {label}
      </ActionButton>
      {dialog}
    </>
  );
}
