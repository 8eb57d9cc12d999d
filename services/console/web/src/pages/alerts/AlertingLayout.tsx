import type { ComponentProps } from "react";

import { useHasAccess } from "../../api/session";
import { Page } from "../../ui/Page";
import { Tabs } from "../../ui/Tabs";

const FOR_ALL: [string, string][] = [
  ["Alerts", "/alerts"],
  ["Rules", "/alerts/rules"],
  ["Silences", "/alerts/silences"],
  ["Receivers", "/alerts/receivers"],
];
const FOR_STAFF: [string, string][] = [
  ["Routes", "/alerts/routes"],
  ["Deliveries", "/alerts/deliveries"],
];

export function AlertingLayout({ children, ...page }: ComponentProps<typeof Page>) {
  return (
    <Page {...page}>
      <Tabs label="Alerting" tabs={useHasAccess("staff") ? [...FOR_ALL, ...FOR_STAFF] : FOR_ALL} />
      {children}
    </Page>
  );
}
