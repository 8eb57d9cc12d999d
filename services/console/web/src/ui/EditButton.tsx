import { type ReactNode, useState } from "react";

import { FormDialog } from "./Dialog";
import { ActionButton } from "./Form";

interface Props<T> {
  label: string;
  className?: string;
  title: string;
  wide?: boolean;
  /** Reads the server's copy. */
  read: () => Promise<T>;
  /** `opened` is what the form began with. Where `current` differs from it, somebody else made a change. */
  onSave: (form: FormData, opened: T, current: T) => unknown;
  children: (opened: T) => ReactNode;
}

/** Opens a form on a fresh copy, since the page's own may be hours old. */
export function EditButton<T>({ label, className, read, onSave, children, ...dialog }: Props<T>) {
  const [opened, setOpened] = useState<T>();
  return (
    <>
      <ActionButton className={className} action={async () => setOpened(await read())}>
        {label}
      </ActionButton>
      {opened && (
        <FormDialog
          {...dialog}
          submit="Save"
          onSubmit={async (form) => onSave(form, opened, await read())}
          onClose={() => setOpened(undefined)}
        >
          {children(opened)}
        </FormDialog>
      )}
    </>
  );
}

export const differ = (a: unknown, b: unknown): boolean => JSON.stringify(a) !== JSON.stringify(b);

export const conflictError = (what: string): Error =>
  new Error(
    `somebody else has changed ${what}, so nothing was saved. Copy your changes, cancel, and edit again`,
  );
