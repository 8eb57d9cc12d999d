import "./repairs.css";

import { useClusterIds } from "../../api/clusters";
import { useGet } from "../../api/query";
import type { RepairPreview } from "../../api/types";
import { number } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { useSearchParam } from "../../router/searchParams";
import { Notice } from "../../ui/Badge";
import { Card, Stat } from "../../ui/Card";
import { Filter } from "../../ui/Form";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { EmptyState } from "../../ui/status";
import { type Column, Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { ACTIONS, phaseName } from "./names";
import { Steps } from "./Steps";

const DAYS = [7, 30, 90, 365].map((days) => [String(days), `Last ${days} days`] as const);
const MODES = ["Provider", "InCluster"].map((mode) => [mode, `Mode ${mode}`] as const);
const DRAINS = ["auto", "askApproval", "never"].map((policy) => [policy, `Drain ${policy}`] as const);
const BUDGETS = ["1", "2", "5%", "10%", "25%"].map((most) => [most, `At most ${most} out`] as const);

const COLUMNS: Column<RepairPreview["repairs"][number]>[] = [
  {
    title: "Incident",
    value: ({ incident }) => incident,
    cell: ({ incident }) => <Link to={links.incident(incident)}>Incident #{incident}</Link>,
  },
  { title: "Node", wrap: true, value: ({ node }) => node },
  {
    title: "Outcome",
    wrap: true,
    value: ({ phase }) => phase,
    cell: ({ phase, actions, steps }) => (
      <div className="stack tight">
        <p>
          <strong>{phaseName(phase)}</strong>: {steps.at(-1)?.text}
        </p>
        <p>Actions: {actions.map((action) => ACTIONS[action]).join(", ") || "none"}</p>
        <Steps steps={steps} />
      </div>
    ),
  },
  { title: "Fault", minor: true, cell: ({ steps }) => <Time at={steps[0]?.at} /> },
  { title: "Last step", minor: true, cell: ({ steps }) => <Time at={steps.at(-1)?.at} /> },
  { title: "Really resolved", minor: true, cell: ({ resolved_at }) => <Time at={resolved_at} /> },
];

export default function PreviewPage() {
  const [cluster, setCluster] = useSearchParam("cluster");
  const [days, setDays] = useSearchParam("days", "30");
  const [mode, setMode] = useSearchParam("mode", "Provider");
  const [drain, setDrain] = useSearchParam("drain", "auto");
  const [budget, setBudget] = useSearchParam("budget", "10%");
  const clusters = useClusterIds();
  const preview = useGet(
    "/api/clusters/{id}/repair-preview",
    { path: { id: cluster }, query: { days, mode, drain_policy: drain, max_unavailable: budget } },
    { enabled: Boolean(cluster) },
  );
  return (
    <Page
      title="Repair preview"
      crumbs={[["Repairs", "/repairs"]]}
      about="What the remediation controller would have done with a cluster's past incidents."
    >
      <div className="row">
        <Filter
          label="Cluster"
          all="Choose a cluster"
          options={clusters}
          value={cluster}
          onChange={setCluster}
        />
        <Filter label="History" options={DAYS} value={days} onChange={setDays} />
        <Filter label="Mode" options={MODES} value={mode} onChange={setMode} />
        <Filter label="Drain policy" options={DRAINS} value={drain} onChange={setDrain} />
        <Filter label="Budget" options={BUDGETS} value={budget} onChange={setBudget} />
      </div>
      {cluster ? (
        <QueryBoundary query={preview}>{(result) => <Result preview={result} />}</QueryBoundary>
      ) : (
        <EmptyState title="Choose a cluster.">It needs no controller, and nothing changes in it.</EmptyState>
      )}
    </Page>
  );
}

function Result({ preview: { repairs, untouched, most_out } }: { preview: RepairPreview }) {
  return (
    <>
      <Notice tone="info">
        This assumes that the agent ran, every node had a job, nobody approved anything, a reset or reboot
        fixed what triage said it would, and all else lasted until its incident resolved.
      </Notice>
      <div className="stats">
        <Stat title="Repairs">{number(repairs.length)}</Stat>
        <Stat title="Most nodes out at once">{number(most_out)}</Stat>
        <Stat title="Critical incidents left alone">{number(untouched.length)}</Stat>
      </div>
      <Card title="What it would have done" className="repairs" flush>
        <Table
          label="Previewed repairs"
          rows={repairs}
          columns={COLUMNS}
          rowKey={({ incident, steps }) => `${incident} ${steps[0]?.at ?? ""}`}
          empty="It would have repaired nothing."
          stacked
        />
      </Card>
    </>
  );
}
