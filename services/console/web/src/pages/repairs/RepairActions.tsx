import { Fragment } from "react";

import { client } from "../../api/client";
import type { NodeRepair, RepairController } from "../../api/types";
import { DialogButton } from "../../ui/Dialog";
import { ActionButton } from "../../ui/Form";
import { ACTIONS } from "./names";

interface Props {
  repair: NodeRepair;
  /** Its cluster's, if that has one. */
  controller?: RepairController;
}

/** What an operator can do to a repair that has not ended, or why there is nothing. */
export function RepairActions({ repair, controller }: Props) {
  if (repair.ticket != null || !controller || controller.is_silent) return <EndButton repair={repair} />;
  if (!controller.takes_approvals)
    return (
      <p className="muted">
        This cluster takes no approvals or pauses from us. Its customer can use kubectl, or set
        BACKEND_APPROVALS.
      </p>
    );

  const { id, cluster, node, attempt, action, phase, message, is_paused } = repair;
  const send = (kind: "approve" | "reject" | "pause" | "resume") =>
    client.POST("/api/repairs/{id}/commands", { params: { path: { id } }, body: { kind, attempt } });
  return (
    <div className="row">
      {phase === "AwaitingApproval" && action && (
        // The key closes an open dialog when the repair moves on, so that nobody confirms what they have not read.
        <Fragment key={`${attempt} ${action}`}>
          <DialogButton
            label="Approve"
            className="primary"
            title={`Approve the repair of ${node}`}
            submit="Approve"
            danger
            onSubmit={() => send("approve")}
          >
            <p>
              <strong>
                {ACTIONS[action]}: {node} in {cluster}, attempt {attempt}.
              </strong>
            </p>
            <p>{message}</p>
            <p>Work that still runs on the node may be lost.</p>
          </DialogButton>
          <DialogButton
            label="Reject"
            title={`Reject the repair of ${node}`}
            submit="Reject"
            danger
            onSubmit={() => send("reject")}
          >
            <p>
              The controller gives up. The node stays cordoned until a person has repaired it, and that pages.
            </p>
          </DialogButton>
        </Fragment>
      )}
      <ActionButton action={() => send(is_paused ? "resume" : "pause")}>
        {is_paused ? "Resume" : "Pause"}
      </ActionButton>
    </div>
  );
}

function EndButton({ repair: { id, node, ticket } }: Pick<Props, "repair">) {
  return (
    <DialogButton
      label="End repair"
      title={`End the repair of ${node}`}
      submit="End repair"
      onSubmit={() => client.POST("/api/repairs/{id}/end", { params: { path: { id } } })}
    >
      {ticket == null && (
        <p>Its controller has stopped calling. End it only if the controller is gone for good.</p>
      )}
      <p>Nothing changes in the cluster. A cordon stays until a person lifts it.</p>
    </DialogButton>
  );
}
