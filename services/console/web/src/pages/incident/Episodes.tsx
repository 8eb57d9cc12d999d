import { client } from "../../api/client";
import { readIncident } from "../../api/incidents";
import { useHasAccess } from "../../api/session";
import type { Episode, Incident } from "../../api/types";
import { describeCorrection } from "../../fleet/corrections";
import { dateTime, duration, plural, toMs } from "../../format";
import { Notice } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { EditButton } from "../../ui/edit";
import { type Column, Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { CorrectButton, correctionOf } from "./CorrectButton";

const COLUMNS: Column<Episode>[] = [
  { title: "Began", value: ({ began_at }) => dateTime(began_at) },
  { title: "Ended", minor: true, value: ({ ended_at }) => ended_at && dateTime(ended_at) },
  {
    title: "Lasted",
    cell: ({ began_at, ended_at }) => (ended_at ? duration(toMs(ended_at) - toMs(began_at)) : "Ongoing"),
  },
  { title: "State", minor: true, value: ({ cordoned }) => (cordoned ? "Cordoned" : "Faulty") },
  { title: "Blocked", value: ({ gpus, whole_node }) => (whole_node ? "The node" : plural(gpus, "GPU")) },
];

/** When the fault was there, as it was detected, and an operator's correction of that. */
export function Episodes({ incident }: { incident: Incident }) {
  const { id, cluster, episodes, correction } = incident;
  // An incident of several clusters is in no report.
  const mayCorrect = useHasAccess("operator") && cluster != null;
  const actions = mayCorrect && (
    <>
      <CorrectButton incident={incident} />
      {correction && (
        <EditButton
          label="Withdraw correction"
          title="Withdraw the correction"
          submit="Withdraw"
          danger
          read={() => readIncident(id)}
          values={correctionOf}
          save={({ headers }) =>
            client.DELETE("/api/incidents/{id}/correction", { params: { path: { id } }, headers })
          }
          fields={(values) => (
            <p>
              Reports go by the detected times and cause again.
              {values.void && " This does not reopen the incident."}
            </p>
          )}
        />
      )}
    </>
  );
  return (
    <Card title="Episodes" actions={actions} flush>
      {correction && (
        <Notice tone="info" label="Correction">
          <p>
            <strong>
              Corrected <Time at={correction.at} />.
            </strong>{" "}
            {describeCorrection(correction)}
          </p>
          <p>Reason: {correction.reason}</p>
          <small>Reports follow the correction. The episodes below are as they were detected.</small>
        </Notice>
      )}
      <Table
        label="Episodes"
        rows={episodes}
        columns={COLUMNS}
        rowKey={({ began_at, cordoned }) => `${began_at} ${cordoned}`}
        limit={10}
        empty="None is recorded."
      />
    </Card>
  );
}
