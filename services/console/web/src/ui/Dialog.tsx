import { type ReactNode, useEffectEvent, useId, useLayoutEffect, useRef, useState } from "react";

import { Form, type FormProps, isSecondClick } from "./Form";
import { Icon } from "./Icon";

interface DialogProps {
  title: string;
  wide?: boolean;
  onClose: () => void;
  /** Escape asks first if something has been typed. */
  keepsText?: boolean;
  children: ReactNode;
}

/** Open for as long as it is drawn. The browser traps the focus, closes on Escape and gives the focus back. */
export function Dialog({ title, wide, keepsText, onClose, children }: DialogProps) {
  const element = useRef<HTMLDialogElement>(null);
  const id = useId();
  const closed = useEffectEvent(onClose);
  const hasTyped = useRef(false);
  const pressed = useEffectEvent((event: KeyboardEvent) => {
    if (event.key === "Escape" && keepsText && hasTyped.current && !confirm("Discard what you have typed?"))
      event.preventDefault();
  });
  useLayoutEffect(() => {
    const dialog = element.current;
    const listening = new AbortController();
    dialog?.addEventListener("close", () => closed(), listening);
    dialog?.addEventListener("input", () => (hasTyped.current = true), listening);
    dialog?.addEventListener("keydown", (event) => pressed(event), listening);
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("input, select, textarea")?.focus();
    return () => {
      // It may only be hidden, while the user signs in again.
      listening.abort();
      dialog?.close();
    };
  }, []);
  return (
    <dialog ref={element} className={wide ? "wide" : undefined} aria-labelledby={id}>
      <div className="card-head">
        <h2 id={id}>{title}</h2>
        <button type="button" className="quiet" aria-label="Close" onClick={onClose}>
          <Icon name="close" />
        </button>
      </div>
      <div className="card-body stack">{children}</div>
    </dialog>
  );
}

/** Closes once `onSubmit` has succeeded. */
export function FormDialog({ title, wide, onClose, onSubmit, ...form }: DialogProps & FormProps) {
  const submit = async (data: FormData, element: HTMLFormElement) => {
    await onSubmit(data, element);
    onClose();
  };
  const cancel = (
    <button type="button" onClick={onClose}>
      Cancel
    </button>
  );
  return (
    <Dialog title={title} wide={wide} keepsText onClose={onClose}>
      <Form actions={cancel} {...form} onSubmit={submit} />
    </Dialog>
  );
}

interface ButtonProps extends Omit<DialogProps & FormProps, "onClose"> {
  label: string;
  className?: string;
  /** Takes the button away. A form that is open stays, with what was typed. */
  hidden?: boolean;
}

/** A button that opens a form, or asks for confirmation. */
export function DialogButton({ label, className, hidden, ...dialog }: ButtonProps) {
  const [open, setOpen] = useState(false);
  return (
    <>
      {!hidden && (
        <button
          type="button"
          className={className}
          onClick={(event) => setOpen(open || !isSecondClick(event))}
        >
          {label}
        </button>
      )}
      {open && <FormDialog {...dialog} onClose={() => setOpen(false)} />}
    </>
  );
}
