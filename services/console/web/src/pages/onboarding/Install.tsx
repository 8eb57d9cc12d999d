import { useState } from "react";

import { client, dataOf } from "../../api/client";
import { useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import { useSearchParam } from "../../router/searchParams";
import { Card, DescriptionList } from "../../ui/Card";
import { CodeBlock } from "../../ui/CodeBlock";
import { download } from "../../ui/download";
import { ActionButton, Filter } from "../../ui/Form";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { SecretDialog } from "../../ui/SecretDialog";

const VENDORS = [
  ["nvidia", "NVIDIA GPUs"],
  ["amd", "AMD GPUs"],
] as const;

const DATA_SENT: [string, string][] = [
  [
    "Metrics",
    "From the listed namespaces and the GPU exporter. They name only the pods of namespaces that the customer lists.",
  ],
  ["Logs, events", "Of the listed namespaces only, and events about nodes."],
  [
    "Node agent",
    "Each node's checks, GPU readings and kernel log. Its pod is privileged, and may change only its own node's conditions.",
  ],
  [
    "Controller",
    "Installed only with NODE_HEALTH_MODE=remediate. It cordons, drains and repairs nodes, and reports those repairs.",
  ],
  [
    "Never",
    "Other namespaces' logs and processes, Secrets, volumes or GPU memory. Nothing connects into the cluster.",
  ],
];

export function Install({ cluster }: { cluster: string }) {
  const isAdmin = useHasAccess("admin");
  const [vendor, setVendor] = useSearchParam("vendor", "nvidia");
  const [shipper, setShipper] = useSearchParam("shipper", "vmagent");
  const [token, setToken] = useState<string>();
  const snippets = useGet("/api/clusters/{id}/snippets", { path: { id: cluster } });
  const name = `fleetwatch-${cluster}`;
  const downloadBundle = async () => {
    const params = {
      path: { id: cluster },
      query: { gpu_vendor: VENDORS.find(([value]) => value === vendor)?.[0] },
    };
    const bundle = await dataOf(client.POST("/api/clusters/{id}/bundle", { params, parseAs: "blob" }));
    download(`${name}.tar.gz`, "application/gzip", bundle);
  };
  const issueToken = async () =>
    setToken((await dataOf(client.POST("/api/tokens", { body: { kind: "ingest", cluster } }))).token);
  return (
    <Card title="2. Install">
      <div className="columns">
        <div className="stack">
          <div>
            <h3>With the bundle</h3>
            <p className="muted">
              It installs the node agent and the shippers, and has the agent's settings for hosts without
              Kubernetes. Each download holds a new ingest token, so only an admin gets one. If the cluster
              has sent nothing yet, all its pushes then need a token.
            </p>
          </div>
          {isAdmin && (
            <div className="row">
              <Filter label="GPU vendor" options={VENDORS} value={vendor} onChange={setVendor} />
              <ActionButton className="primary" action={downloadBundle}>
                Download bundle
              </ActionButton>
            </div>
          )}
          <CodeBlock
            label="install commands"
            text={`tar xzf ${name}.tar.gz\ncd ${name}\n./install.sh --dry-run\n./install.sh\n./install.sh --verify`}
          />
          <details>
            <summary>What leaves the cluster, for a security review</summary>
            <div className="stack">
              <small>The bundle's WHAT-LEAVES.md has the whole list, with each workload's rights.</small>
              <DescriptionList items={DATA_SENT} />
            </div>
          </details>
        </div>
        <div className="stack">
          <div>
            <h3>Or with shippers that it already runs</h3>
            <p className="muted">Add these settings. That shipper then decides what leaves the cluster.</p>
          </div>
          <QueryBoundary query={snippets}>
            {({ items }) => (
              <>
                <div className="row">
                  <Filter
                    label="Shipper"
                    options={items.map(({ name, title }) => [name, title.split(":")[0] ?? name] as const)}
                    value={shipper}
                    onChange={setShipper}
                  />
                  {isAdmin && <ActionButton action={issueToken}>Issue token</ActionButton>}
                </div>
                <CodeBlock
                  label="shipper settings"
                  text={items.find(({ name }) => name === shipper)?.text ?? ""}
                />
              </>
            )}
          </QueryBoundary>
        </div>
      </div>
      {token && <SecretDialog title="Ingest token" secret={token} onClose={() => setToken(undefined)} />}
    </Card>
  );
}
