import { client } from "../../api/client";
import { useHasAccess } from "../../api/session";
import type { NodeDetail } from "../../api/types";
import { Card } from "../../ui/Card";
import { DialogButton } from "../../ui/Dialog";
import { Field, STAFF_READ, text } from "../../ui/Form";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { commandName, CommandState } from "./CommandTable";
import { ProposeButton } from "./ProposeButton";
import { RepairTable } from "./RepairTable";
import { useRepairs } from "./useRepairs";

/** A node's repairs of the last week. Only staff may read them. */
export function NodeRepairs({ node: { cluster, name } }: { node: NodeDetail }) {
  const mayAct = useHasAccess("operator");
  const { repairs, controllers, commands } = useRepairs({ cluster }, true);
  const own = repairs.data?.items.filter(({ node }) => node === name) ?? [];
  const isMarked = own.some(({ ticket, status }) => ticket != null && status !== "done");
  const controller = controllers.data?.items[0];
  const proposal = commands.data?.items.find(({ node, kind }) => node === name && kind === "propose");
  const error = repairs.error ?? controllers.error ?? commands.error;
  const actions = (
    <>
      {controller && <ProposeButton controller={controller} node={name} />}
      {mayAct && <MarkButton cluster={cluster} node={name} hidden={!repairs.data || isMarked} />}
    </>
  );
  return (
    <Card title="Repairs" actions={actions} flush>
      {proposal && (
        <p className="card-body" role="status">
          {commandName(proposal)}: <CommandState command={proposal} />
        </p>
      )}
      <QueryBoundary query={{ ...repairs, error }}>
        {() => (
          <RepairTable
            repairs={own}
            controllers={controllers.data?.items}
            commands={commands.data?.items}
            empty={<p className="card-body muted">It has had no repair within a week.</p>}
          />
        )}
      </QueryBoundary>
    </Card>
  );
}

function MarkButton({ cluster, node, hidden }: { cluster: string; node: string; hidden: boolean }) {
  const mark = (form: FormData) =>
    client.POST("/api/clusters/{id}/repairs", {
      params: { path: { id: cluster } },
      body: { node, ticket: text(form, "ticket") },
    });
  return (
    <DialogButton
      label="Mark as in repair"
      title={`Mark ${node} as in repair`}
      submit="Mark"
      hidden={hidden}
      readers={STAFF_READ}
      onSubmit={mark}
    >
      <p>
        It counts as cordoned until you end the repair. Nothing changes in the cluster, so cordon it there
        too.
      </p>
      <Field label="Ticket" hint="Its number or address.">
        <input name="ticket" required maxLength={200} />
      </Field>
    </DialogButton>
  );
}
