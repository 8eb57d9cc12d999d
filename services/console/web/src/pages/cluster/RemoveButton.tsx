import { client } from "../../api/client";
import { useHasAccess } from "../../api/session";
import type { NodeDetail } from "../../api/types";
import { links } from "../../router/links";
import { navigate } from "../../router/navigation";
import { DialogButton } from "../../ui/Dialog";

interface Props {
  node: NodeDetail;
  /** Left out, it is the whole node. */
  gpu?: NodeDetail["gpus"][number];
}

/** Marks a node or one of its GPUs as removed for good. */
export function RemoveButton({ node: { cluster: id, name: node }, gpu }: Props) {
  if (!useHasAccess("operator")) return null;
  const remove = async () => {
    if (gpu) {
      const params = { path: { id, node, gpu: gpu.uuid } };
      await client.DELETE("/api/clusters/{id}/nodes/{node}/gpus/{gpu}", { params });
    } else {
      await client.DELETE("/api/clusters/{id}/nodes/{node}", { params: { path: { id, node } } });
    }
    navigate(gpu ? links.node(id, node) : links.cluster(id));
  };
  const name = gpu ? `GPU ${gpu.index ?? gpu.uuid} of ${node}` : node;
  return (
    <DialogButton
      label={gpu ? "Remove GPU" : "Remove node"}
      title={`Mark ${name} as removed for good`}
      submit="Mark as removed"
      danger
      onSubmit={remove}
    >
      <p>
        In a moment its open incidents resolve, it leaves the inventory and the health map, and its absence
        pages nobody. Its past incidents and metrics stay, and nothing changes in the cluster.
      </p>
      <p>It must have stopped reporting. If it reports again, it comes back.</p>
    </DialogButton>
  );
}
