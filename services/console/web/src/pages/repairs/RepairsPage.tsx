import { useClusterIds, useCustomerIds } from "../../api/clusters";
import { Link } from "../../router/Link";
import { useSearchParam } from "../../router/searchParams";
import { Card } from "../../ui/Card";
import { Checkbox, Filter } from "../../ui/Form";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { url } from "../../url";
import { CommandTable } from "./CommandTable";
import { ControllerTable } from "./ControllerTable";
import { RepairTable } from "./RepairTable";
import { useRepairs } from "./useRepairs";

export default function RepairsPage() {
  const [customer, setCustomer] = useSearchParam("customer");
  const [cluster, setCluster] = useSearchParam("cluster");
  const [all, setAll] = useSearchParam("all");
  const [customers, clusters] = [useCustomerIds(), useClusterIds()];
  const { repairs, controllers, commands } = useRepairs({ customer, cluster }, Boolean(all));
  const actions = (
    <>
      <Filter
        label="Customer"
        all="All customers"
        options={customers}
        value={customer}
        onChange={setCustomer}
      />
      <Filter label="Cluster" all="All clusters" options={clusters} value={cluster} onChange={setCluster} />
      <Link className="button" to={url("/repairs/preview", { cluster })}>
        Preview
      </Link>
    </>
  );
  const toggle = (
    <Checkbox
      label="Also those that ended within a week"
      checked={Boolean(all)}
      onChange={() => setAll(all ? "" : "1")}
    />
  );
  return (
    <Page title="Repairs" actions={actions}>
      <Card title="Stuck, waiting and running" actions={toggle} flush>
        <QueryBoundary query={repairs}>
          {({ items }) => (
            <RepairTable
              repairs={items}
              controllers={controllers.data?.items}
              commands={commands.data?.items}
              empty="No node is in repair."
            />
          )}
        </QueryBoundary>
      </Card>
      <Card title="Controllers" flush>
        <QueryBoundary query={controllers}>
          {({ items }) => <ControllerTable controllers={items} />}
        </QueryBoundary>
      </Card>
      <Card title="Commands of the last day" flush>
        <QueryBoundary query={commands}>{({ items }) => <CommandTable commands={items} />}</QueryBoundary>
      </Card>
    </Page>
  );
}
