import { client } from "../../api/client";
import { useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { RepairAction, RepairController } from "../../api/types";
import { DialogButton } from "../../ui/Dialog";
import { choice, Field, Options, text } from "../../ui/Form";
import { ErrorMessage } from "../../ui/status";
import { ACTIONS } from "./names";

const CHOICES = Object.entries(ACTIONS) as [RepairAction, string][];

interface Props {
  controller: RepairController;
  /** Left out, the form asks for it. */
  node?: string;
}

/** For operators: proposes a repair, or says why the cluster would refuse it. */
export function ProposeButton({ controller: { cluster, is_silent, takes_proposals }, node }: Props) {
  const mayAct = useHasAccess("operator");
  const state = useGet("/api/clusters").data?.items.find(({ id }) => id === cluster)?.state ?? "live";
  if (!mayAct) return null;
  const obstacle =
    (is_silent && "its controller has stopped calling") ||
    (state !== "live" && "it is not live") ||
    (!takes_proposals && "its customer has not set BACKEND_PROPOSALS");
  if (obstacle) return <span className="muted">This cluster takes no proposals: {obstacle}.</span>;

  const propose = (form: FormData) =>
    client.POST("/api/clusters/{id}/repair-proposals", {
      params: { path: { id: cluster } },
      body: { node: node ?? text(form, "node"), action: choice(form, "repair", CHOICES) },
    });
  return (
    <DialogButton
      label="Propose repair"
      title={node ? `Propose a repair of ${node}` : `Propose a repair in ${cluster}`}
      submit="Propose"
      danger
      onSubmit={propose}
    >
      {!node && <NodeField cluster={cluster} />}
      <Field
        label="Repair"
        hint="If the controller accepts, it takes the node out of service under the cluster's policy."
      >
        <select name="repair" required>
          <Options of={[["", "Choose one"], ...CHOICES]} />
        </select>
      </Field>
    </DialogButton>
  );
}

function NodeField({ cluster }: { cluster: string }) {
  const nodes = useGet("/api/health-map", { query: { cluster } });
  return (
    <>
      <Field label="Node">
        <select name="node" required>
          <Options of={[["", "Choose one"], ...(nodes.data?.items.map(({ name }) => name) ?? [])]} />
        </select>
      </Field>
      {nodes.error && <ErrorMessage error={nodes.error} />}
    </>
  );
}
