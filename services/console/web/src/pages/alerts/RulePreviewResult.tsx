import { formatLabels } from "../../api/prometheus";
import type { RulePreview } from "../../api/types";
import { humanize, plural } from "../../format";
import { Card } from "../../ui/Card";
import { type Column, Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { summaryOf } from "./badges";
import { RuleProblems } from "./RuleProblems";

const PAGES: Column<RulePreview["pages"][number]>[] = [
  { title: "When", value: ({ at }) => at, cell: ({ at }) => <Time at={at} exact /> },
  { title: "Page", wrap: true, value: ({ title }) => title },
  { title: "Why", minor: true, value: ({ reason }) => humanize(reason) },
  { title: "Receiver", minor: true, value: ({ receiver }) => receiver },
  { title: "Alerts", minor: true, numeric: true, value: ({ alerts }) => alerts },
];

const ALERTS: Column<RulePreview["alerts"][number]>[] = [
  {
    title: "From",
    value: ({ starts_at }) => starts_at,
    cell: ({ starts_at }) => <Time at={starts_at} exact />,
  },
  {
    title: "Alert",
    wrap: true,
    value: summaryOf,
    cell: (alert) => (
      <div className="stack tight">
        {summaryOf(alert)}
        <code className="muted minor">{formatLabels(alert.labels)}</code>
      </div>
    ),
  },
  {
    title: "Until",
    minor: true,
    cell: ({ ends_at }) => (ends_at ? <Time at={ends_at} exact /> : "Still firing"),
  },
];

export function RulePreviewResult({ preview: { pages, alerts, troubles } }: { preview: RulePreview }) {
  return (
    <>
      {troubles.length > 0 && (
        <Card title="Troubles">
          <div className="stack tight">
            <RuleProblems troubles={troubles} named />
          </div>
        </Card>
      )}
      <Card title={`It would have sent ${plural(pages.length, "page")}`} flush>
        <Table
          label="Previewed pages"
          rows={pages}
          columns={PAGES}
          rowKey={(page) => pages.indexOf(page)}
          limit={10}
          empty="Nobody would have been paged."
        />
      </Card>
      {alerts.length > 0 && (
        <Card title={`${plural(alerts.length, "alert")} would have fired`} flush>
          <Table
            label="Previewed alerts"
            rows={alerts}
            columns={ALERTS}
            rowKey={(alert) => alerts.indexOf(alert)}
            limit={10}
            empty=""
          />
        </Card>
      )}
    </>
  );
}
