import { useCallback } from "react";

import type { Labels } from "../../api/datasources";
import { resourceOf } from "../../api/logs";
import type { Series, TimeSpan } from "../../api/prometheus";
import type { Resource } from "../../api/resource";
import { usePanelQueries } from "../../dashboard/usePanelQueries";
import { anyOf } from "../../panels/panel";
import { nodesAt } from "../../panels/selectors";

const namedNode = (labels: Labels) => resourceOf(labels).node ?? labels.Hostname;
const addressOf = ({ instance }: Labels) => instance?.replace(/:\d+$/, "");

/** Whose logs go with a series. Many name their node only by the address that was scraped. */
export function useSeriesResources(series: Series[], span: TimeSpan): (labels: Labels) => Resource {
  const unnamed = series.flatMap(({ labels }) => (namedNode(labels) ? [] : (addressOf(labels) ?? [])));
  const query = nodesAt(anyOf([...new Set(unnamed)]));
  const nodes = usePanelQueries([query], "instant", { scope: {}, span }, unnamed.length > 0).data?.[0];
  return useCallback(
    (labels) => {
      const { cluster, namespace, pod } = resourceOf(labels);
      const [node, address] = [namedNode(labels), addressOf(labels)];
      if (node) return { cluster, node };
      const found = (nodes ?? [])
        .map((each) => each.labels)
        .filter((each) => each.address === address && (!cluster || each.cluster === cluster));
      // Two clusters may use the same private address.
      if (found.length === 1) return { cluster: found[0]?.cluster, node: found[0]?.node };
      return pod ? { cluster, namespace, pod } : { cluster, node: address };
    },
    [nodes],
  );
}
