import { Notice } from "./Badge";
import { CodeBlock } from "./CodeBlock";
import { Dialog } from "./Dialog";

/** A token or key that the server shows only once. */
export function SecretDialog({
  title,
  secret,
  onClose,
}: {
  title: string;
  secret: string;
  onClose: () => void;
}) {
  return (
    <Dialog title={title} onClose={onClose}>
      <Notice tone="warning">Copy it now. It is not shown again.</Notice>
      <CodeBlock label={title} text={secret} />
      <div className="row">
        <button onClick={onClose}>Done</button>
      </div>
    </Dialog>
  );
}
