import type { ComponentProps } from "react";

import { useHasAccess } from "../../api/session";
import { Page } from "../../ui/Page";
import { Tabs } from "../../ui/Tabs";

const FOR_ALL: [string, string][] = [
  ["Alerts", "/alerts"],
  ["Rules", "/alerts/rules"],
];
const FOR_STAFF: [string, string][] = [
  ["Silences", "/alerts/silences"],
  ["Routes", "/alerts/routes"],
  ["Receivers", "/alerts/receivers"],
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
