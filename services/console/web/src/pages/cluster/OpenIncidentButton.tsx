import { client, dataOf } from "../../api/client";
import { useHasAccess } from "../../api/session";
import type { NodeDetail } from "../../api/types";
import { humanize } from "../../format";
import { links } from "../../router/links";
import { navigate } from "../../router/navigation";
import { DialogButton } from "../../ui/Dialog";
import { choice, CUSTOMER_READS, Field, Options, text } from "../../ui/Form";

const SEVERITIES = [
  ["warning", "Warning"],
  ["critical", "Critical: pages"],
  ["info", "Info: only recorded"],
] as const;
const ACTIONS = (["inspect", "monitor", "restart_app", "reset_gpu", "reboot_node", "rma"] as const).map(
  (action) => [action, humanize(action)] as const,
);

/** For a fault that no signal has shown. */
export function OpenIncidentButton({ node: { cluster, name: node } }: { node: NodeDetail }) {
  if (!useHasAccess("operator")) return null;
  const open = async (form: FormData) => {
    const [severity, action] = [choice(form, "severity", SEVERITIES), choice(form, "action", ACTIONS)];
    const body = { cluster, node, summary: text(form, "summary"), severity, action };
    navigate(links.incident((await dataOf(client.POST("/api/incidents", { body }))).id));
  };
  return (
    <DialogButton
      label="Open incident"
      title={`Open an incident on ${node}`}
      submit="Open"
      readers={CUSTOMER_READS}
      onSubmit={open}
    >
      <Field label="Summary">
        <input name="summary" required maxLength={500} />
      </Field>
      <Field label="Severity">
        <select name="severity">
          <Options of={SEVERITIES} />
        </select>
      </Field>
      <Field label="Action">
        <select name="action">
          <Options of={ACTIONS} />
        </select>
      </Field>
    </DialogButton>
  );
}
