import type { ComponentProps } from "react";

import { useHasAccess } from "../../api/session";
import { Page } from "../../ui/Page";
import { Tabs } from "../../ui/Tabs";

export function AdminLayout({ children, ...page }: ComponentProps<typeof Page>) {
  const tabs: [string, string][] = [["Limits", "/admin"]];
  if (useHasAccess("admin")) tabs.push(["Tokens", "/admin/tokens"]);
  if (useHasAccess("staff")) tabs.push(["Audit log", "/admin/audit"]);
  return (
    <Page {...page}>
      <Tabs label="Admin" tabs={tabs} />
      {children}
    </Page>
  );
}
