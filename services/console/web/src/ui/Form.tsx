import { useMutation } from "@tanstack/react-query";
import { cloneElement, type ComponentProps, type ReactElement, type ReactNode, useId } from "react";

import { ErrorMessage } from "./status";

/** Runs something that may fail, and keeps its error for showing. */
export function useAction() {
  const { isPending, error, mutate } = useMutation({
    mutationFn: async (action: () => unknown) => await action(),
  });
  const run = (action: () => unknown) => {
    if (!isPending) mutate(action);
  };
  return { busy: isPending, error, run };
}

/** A field's trimmed text. */
export function text(form: FormData, name: string): string {
  const value = form.get(name);
  return typeof value === "string" ? value.trim() : "";
}

/** A `datetime-local` field as RFC 3339, or null if it is empty. */
export function instant(form: FormData, name: string): string | null {
  const local = text(form, name);
  return local ? new Date(local).toISOString() : null;
}

/** The value of a select that was given these options. */
export function choice<Value extends string>(
  form: FormData,
  name: string,
  options: readonly (readonly [Value, string])[],
): Value {
  const chosen = options.find(([value]) => value === text(form, name));
  if (!chosen) throw new Error(`choose a ${name}`);
  return chosen[0];
}

/** The lines that are not blank. */
export const splitLines = (value: string): string[] =>
  value
    .trim()
    .split(/\s*\n\s*/)
    .filter(Boolean);

export const lines = (form: FormData, name: string): string[] => splitLines(text(form, name));

export interface FormProps {
  /** The button's text. */
  submit: string;
  danger?: boolean;
  /** If it throws or rejects, the form shows why and keeps what was typed. */
  onSubmit: (form: FormData) => unknown;
  /** More buttons. */
  actions?: ReactNode;
  children: ReactNode;
}

export function Form({ submit, danger, onSubmit, actions, children }: FormProps) {
  const { busy, error, run } = useAction();
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        event.stopPropagation();
        const form = new FormData(event.currentTarget);
        run(() => onSubmit(form));
      }}
    >
      {children}
      {error && <ErrorMessage error={error} />}
      <div className="row">
        <button className={danger ? "danger" : "primary"} aria-disabled={busy}>
          {submit}
        </button>
        {actions}
      </div>
    </form>
  );
}

interface FieldProps {
  label: string;
  hint?: ReactNode;
  /** One input, select or textarea. */
  children: ReactElement<ComponentProps<"input">>;
}

export function Field({ label, hint, children }: FieldProps) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {cloneElement(children, { id, "aria-describedby": hint ? `${id}-hint` : undefined })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Checkbox({ label, ...input }: { label: string } & ComponentProps<"input">) {
  return (
    <label className="row">
      <input type="checkbox" {...input} />
      {label}
    </label>
  );
}

/** The options of a select, as values or as values with their titles. */
export function Options({ of }: { of: FilterProps["options"] }) {
  return of.map((option) => {
    const [value, title] = typeof option === "string" ? [option, option] : option;
    return (
      <option key={value} value={value}>
        {title}
      </option>
    );
  });
}

interface FilterProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
  /** Values, or values with their titles. */
  options: readonly (string | readonly [string, string])[];
  /** The title of the empty value, if that is a choice. */
  all?: string;
}

/** A select for a toolbar. */
export function Filter({ label, value, onChange, options, all }: FilterProps) {
  const titles = new Map(options.map((option) => (typeof option === "string" ? [option, option] : option)));
  // A shared link may name something that has gone since.
  if (value && !titles.has(value)) titles.set(value, value);
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.target.value)}>
      {all && <option value="">{all}</option>}
      <Options of={[...titles]} />
    </select>
  );
}

/** A button that does something at once, and shows beside itself why that failed. */
export function ActionButton({ action, ...button }: { action: () => unknown } & ComponentProps<"button">) {
  const { busy, error, run } = useAction();
  return (
    <>
      <button type="button" {...button} aria-disabled={busy} onClick={() => run(action)} />
      {error && <ErrorMessage error={error} />}
    </>
  );
}
