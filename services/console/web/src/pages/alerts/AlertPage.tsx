import type { ReactNode } from "react";

import { client } from "../../api/client";
import { labelMatcher, resourceOf } from "../../api/logs";
import { POLL_MS, useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { Alert, AlertHistoryEntry } from "../../api/types";
import { humanize, toMs } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import type { PageProps } from "../../router/Routes";
import { Notice } from "../../ui/Badge";
import { Card, DescriptionList } from "../../ui/Card";
import { ActionButton } from "../../ui/Form";
import { KeyValueList } from "../../ui/KeyValueList";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { type Column, Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { usePagedList } from "../../ui/usePagedList";
import { AlertSeverity, AlertState, StaffOnlyBadge, summaryOf } from "./badges";
import { DeliveryTable } from "./DeliveryTable";
import { MuteCause } from "./MuteCause";
import { NewSilence } from "./NewSilence";
import { FailureCauses, NotDelivered } from "./NotDelivered";
import { RuleLink } from "./RuleLink";
import { UnacknowledgeButton } from "./UnacknowledgeButton";

const LOG_MARGIN_MS = 10 * 60_000;

/** The server records these when it queues a page, which may never arrive. */
const QUEUED: Partial<Record<AlertHistoryEntry["event"], string>> = {
  notified: "Page queued",
  escalated: "Escalation queued",
};

const HISTORY: Column<AlertHistoryEntry>[] = [
  { title: "When", cell: ({ at }) => <Time at={at} exact /> },
  {
    title: "What",
    wrap: true,
    cell: ({ event, detail }) => (QUEUED[event] ?? humanize(event)) + (detail && `: ${detail}`),
  },
];

export default function AlertPage({ params: { id } }: PageProps<"id">) {
  const [isStaff, isOperator] = [useHasAccess("staff"), useHasAccess("any-operator")];
  const params = { path: { id } };
  const loaded = useGet("/api/alerts/{id}", params, { pollMs: POLL_MS });
  const [history, more] = usePagedList("/api/alert-history", { alert: id }, { pollMs: POLL_MS });
  const deliveries = useGet(
    "/api/deliveries",
    { query: { alert: id } },
    { enabled: isStaff, pollMs: POLL_MS },
  );
  const alert = loaded.data;
  // A customer's acknowledgement must not stop the pages of our on-call.
  const mayAcknowledge = isStaff || alert?.self_service;
  const actions = alert && isOperator && (
    <>
      {mayAcknowledge && alert.state === "acknowledged" && (
        <UnacknowledgeButton send={() => client.POST("/api/alerts/{id}/unacknowledge", { params })} />
      )}
      {mayAcknowledge && alert.state === "firing" && (
        <ActionButton
          className="primary"
          action={() => client.POST("/api/alerts/{id}/acknowledge", { params })}
        >
          Acknowledge
        </ActionButton>
      )}
      <NewSilence
        label="Silence"
        matchers={Object.entries(alert.labels).map(([name, value]) => labelMatcher(name, value))}
      />
    </>
  );
  const badges = alert && (
    <>
      <AlertSeverity alert={alert} />
      <AlertState alert={alert} />
      <StaffOnlyBadge alert={alert} />
    </>
  );
  const title = alert?.incident
    ? `Alert of incident #${alert.incident}`
    : (alert?.labels.alertname ?? "Alert");
  return (
    <Page title={title} crumbs={[["Alerts", "/alerts"]]} badges={badges} actions={actions}>
      <QueryBoundary query={loaded}>
        {(found) => (
          <>
            {found.undelivered.length > 0 && (
              <NotDelivered>
                <strong>Not delivered: a page for this alert has not arrived.</strong>
                <FailureCauses failures={found.undelivered} />
              </NotDelivered>
            )}
            {found.muted_by && (
              <Notice tone="info">
                It pages nobody just now. <MuteCause reason={found.muted_by} />
              </Notice>
            )}
            <div className="columns even">
              <AlertDetails alert={found} />
              <Card title="Labels">
                <KeyValueList pairs={found.labels} />
              </Card>
            </div>
            <Card title="History" flush>
              <QueryBoundary query={history}>
                {({ items }) => (
                  <Table
                    label="History"
                    rows={items}
                    columns={HISTORY}
                    rowKey={({ id }) => id}
                    empty="None is kept."
                  />
                )}
              </QueryBoundary>
              {more}
            </Card>
            {isStaff && (
              <Card title="Deliveries" flush>
                <QueryBoundary query={deliveries}>
                  {({ items }) => <DeliveryTable deliveries={items} empty="It has paged nobody." />}
                </QueryBoundary>
              </Card>
            )}
          </>
        )}
      </QueryBoundary>
    </Page>
  );
}

/** A runbook's address is a link only if it is a web page's. */
const annotation = (value: string) =>
  /^https?:\/\/\S+$/.test(value) ? (
    <a href={value} rel="noreferrer">
      {value}
    </a>
  ) : (
    value
  );

function AlertDetails({ alert }: { alert: Alert }) {
  const { labels, annotations, incident, starts_at, ends_at } = alert;
  const files = useGet("/api/rules", {}, { enabled: !incident }).data?.items ?? [];
  const rules = files
    .filter(({ customer }) => !customer || customer === labels.customer)
    .flatMap(({ name: file, groups }) =>
      groups.flatMap(({ rules }) => rules.map((rule) => ({ ...rule, file }))),
    )
    .filter(({ name, kind }) => kind === "alerting" && name === labels.alertname);
  const { cluster, node, namespace } = resourceOf(labels);
  const began = toMs(starts_at);
  const around = { start: began - LOG_MARGIN_MS, end: began + LOG_MARGIN_MS };
  const notes = Object.entries(annotations).filter(([name]) => name !== "summary");
  const job = labels.job_name;
  return (
    <Card title="What is wrong">
      <div className="stack">
        <strong>{summaryOf(alert)}</strong>
        <DescriptionList
          items={[
            ...notes.map(([name, value]): [string, ReactNode] => [humanize(name), annotation(value)]),
            ["Began", <Time at={starts_at} exact />],
            ["Ended", ends_at && <Time at={ends_at} exact />],
            ["Incident", incident && <Link to={links.incident(incident)}>#{incident}</Link>],
            ["Cluster", cluster && <Link to={links.cluster(cluster)}>{cluster}</Link>],
            ["Node", cluster && node && <Link to={links.node(cluster, node)}>{node}</Link>],
            [
              "Job",
              cluster && namespace && job && <Link to={links.job(cluster, namespace, job)}>{job}</Link>,
            ],
            ["Logs", <Link to={links.logs({ cluster, node }, around)}>Around its start</Link>],
          ]}
        />
        {rules.map((rule, index) => (
          <p key={index}>
            <Link to={links.ruleFile(rule.file)}>{rule.file}</Link> has a rule of this name:{" "}
            <RuleLink rule={rule}>
              <code>{rule.expr}</code>
            </RuleLink>
          </p>
        ))}
      </div>
    </Card>
  );
}
