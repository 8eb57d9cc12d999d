import { assignedTo, receiversOf } from "../../api/incidents";
import { POLL_MS, useGet } from "../../api/query";
import { useSession } from "../../api/session";
import { IncidentTable } from "../../fleet/IncidentTable";
import { Notice } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";

export default function MyIncidentsPage() {
  const { name } = useSession();
  const incidents = useGet("/api/incidents", assignedTo(name), { pollMs: POLL_MS });
  const receivers = useGet("/api/receivers").data?.items;
  return (
    <Page title="My incidents" about={`Unresolved, and assigned to ${name}.`}>
      {receivers && receiversOf(name, receivers).length === 0 && (
        <Notice tone="info">
          No message tells you of a new one. An admin can change that, by naming you as a receiver's person.
        </Notice>
      )}
      <Card title="By severity, and then by GPUs blocked" flush>
        <QueryBoundary query={incidents}>
          {({ items, next }) => (
            <>
              {next && <Notice tone="info">These are the first {items.length}.</Notice>}
              <IncidentTable label="My incidents" incidents={items} empty="Nothing is assigned to you." />
            </>
          )}
        </QueryBoundary>
      </Card>
    </Page>
  );
}
