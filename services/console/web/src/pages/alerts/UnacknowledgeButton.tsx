import { DialogButton } from "../../ui/Dialog";

export function UnacknowledgeButton({ send }: { send: () => unknown }) {
  return (
    <DialogButton
      label="Unacknowledge"
      title="Take the acknowledgement back"
      submit="Page again"
      danger
      onSubmit={send}
    >
      <p>It pages again, and repeats and escalates until somebody acknowledges it.</p>
    </DialogButton>
  );
}
