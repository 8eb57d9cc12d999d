import "./form.css";

import {
  cloneElement,
  type ComponentProps,
  type MouseEvent,
  type ReactElement,
  type ReactNode,
  useEffect,
  useId,
  useRef,
  useState,
} from "react";

import { Icon } from "./Icon";
import { ErrorMessage } from "./status";

/** Runs something that may fail, one at a time, and keeps its error for showing. */
export function useAction() {
  const [state, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  // State would tell of the first call only after the next render.
  const running = useRef(false);
  const attempt = async (action: () => unknown) => {
    running.current = true;
    setState({ busy: true });
    try {
      await action();
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, error: error instanceof Error ? error : new Error(String(error)) });
    }
    running.current = false;
  };
  const run = (action: () => unknown) => {
    if (!running.current) void attempt(action);
  };
  return { ...state, run };
}

/** A quick server has answered the first click of a double click before the second comes. */
export const isSecondClick = ({ detail }: MouseEvent) => detail > 1;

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

/** Words with spaces or commas between them. */
export const words = (form: FormData, name: string): string[] =>
  text(form, name)
    .split(/[\s,]+/)
    .filter(Boolean);

export function controlOf(form: HTMLFormElement, name: string) {
  const control = form.elements.namedItem(name);
  const isControl =
    control instanceof HTMLInputElement ||
    control instanceof HTMLTextAreaElement ||
    control instanceof HTMLSelectElement;
  return isControl ? control : undefined;
}

export const labelOf = (form: HTMLFormElement, name: string): string | undefined =>
  controlOf(form, name)?.labels?.[0]?.textContent;

/** The browser takes spaces for an answer. */
function refuseBlanks(element: HTMLFormElement, form: FormData) {
  const blank = [...form.keys()].find((name) => controlOf(element, name)?.required && !text(form, name));
  if (blank) throw new Error(`${blank}: it needs more than spaces`);
}

/** The server begins an error with the path of the field at fault, which is the name of its control. */
function withLabel(error: unknown, element: HTMLFormElement): unknown {
  const [, name = "", cause] =
    /^([\w.]+)(?:\[\d+\])?: (.*)$/s.exec(error instanceof Error ? error.message : "") ?? [];
  const label = labelOf(element, name);
  if (!label || !cause) return error;
  controlOf(element, name)?.focus();
  return new Error(`${label}: ${cause}`);
}

export const STAFF_READ = "Only staff can read this.";
export const CUSTOMER_READS = "The customer can read this.";
/** For what a customer writes. */
export const OWN_READ = "Your colleagues and our staff can read this.";

export function Readers({ id, children }: { id?: string; children: string }) {
  return (
    <p id={id} className="readers" role="note">
      <Icon name="eye" />
      {children}
    </p>
  );
}

export interface FormProps {
  /** The button's text. */
  submit: string;
  danger?: boolean;
  /** Who will read what is typed. Every form that stores text says so. */
  readers?: string;
  /** If it throws or rejects, the form shows why and keeps what was typed. */
  onSubmit: (form: FormData, element: HTMLFormElement) => unknown;
  /** More buttons. */
  actions?: ReactNode;
  children: ReactNode;
}

export function Form({ submit, danger, readers, onSubmit, actions, children }: FormProps) {
  const { busy, error, run } = useAction();
  const id = useId();
  const buttons = useRef<HTMLDivElement>(null);
  useEffect(() => {
    // In a tall form, the error would be out of sight.
    if (error) buttons.current?.scrollIntoView({ block: "nearest" });
  }, [error]);
  const send = async (element: HTMLFormElement) => {
    const form = new FormData(element);
    try {
      refuseBlanks(element, form);
      await onSubmit(form, element);
    } catch (cause) {
      throw withLabel(cause, element);
    }
  };
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        event.stopPropagation();
        run(() => send(event.currentTarget));
      }}
    >
      {children}
      {readers && <Readers id={id}>{readers}</Readers>}
      {error && <ErrorMessage error={error} />}
      <div ref={buttons} className="row form-buttons">
        <button
          className={danger ? "danger" : "primary"}
          aria-disabled={busy}
          aria-describedby={readers && id}
          onClick={(event) => {
            if (isSecondClick(event)) event.preventDefault();
          }}
        >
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
      <button
        type="button"
        {...button}
        aria-disabled={busy}
        onClick={(event) => {
          if (!isSecondClick(event)) run(action);
        }}
      />
      {error && <ErrorMessage error={error} />}
    </>
  );
}
