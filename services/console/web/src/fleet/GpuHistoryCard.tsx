import { useGet } from "../api/query";
import type { GpuHistory } from "../api/types";
import { dateTime, humanize } from "../format";
import { Link } from "../router/Link";
import { links } from "../router/links";
import { Card } from "../ui/Card";
import { QueryBoundary } from "../ui/QueryBoundary";
import { Table } from "../ui/Table";
import { Time } from "../ui/Time";

type Fault = GpuHistory["faults"][number];

const nameOf = ({ kind, code }: Fault) => `${humanize(kind)} ${code ?? ""}`.trim();

/** Follows the UUID through every node that the card has been in. */
export function GpuHistoryCard({ uuid, except }: { uuid: string; except?: number }) {
  const history = useGet("/api/gpus/{uuid}", { path: { uuid } });
  return (
    <Card title="This GPU's past" flush>
      <QueryBoundary query={history}>
        {({ faults, placements }) => (
          <>
            <Table
              label="Faults of this GPU"
              rows={faults.filter(({ incident }) => incident !== except)}
              rowKey={(fault) => JSON.stringify(fault)}
              empty={except === undefined ? "It has had no fault." : "It has had no other fault."}
              limit={8}
              columns={[
                {
                  title: "Fault",
                  cell: (fault) =>
                    fault.incident ? (
                      <Link to={links.incident(fault.incident)}>{nameOf(fault)}</Link>
                    ) : (
                      nameOf(fault)
                    ),
                },
                { title: "Action", value: ({ action }) => humanize(action) },
                { title: "When", value: ({ at }) => at, cell: ({ at }) => <Time at={at} /> },
              ]}
            />
            <ul className="placements muted">
              {placements.map(({ node, first_seen_at }) => (
                <li key={`${node ?? ""} ${first_seen_at}`}>
                  In {node ?? "a node that is gone"} from {dateTime(first_seen_at).slice(0, 10)}
                </li>
              ))}
            </ul>
          </>
        )}
      </QueryBoundary>
    </Card>
  );
}
