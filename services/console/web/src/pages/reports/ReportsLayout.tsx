import type { ComponentProps } from "react";

import { links } from "../../router/links";
import { useSearchParam } from "../../router/searchParams";
import { Page } from "../../ui/Page";
import { Tabs } from "../../ui/Tabs";
import { url } from "../../url";

const TABS = {
  Report: "/reports",
  "Announced maintenance": links.maintenance,
  Usage: "/reports/usage",
  Cardinality: "/reports/cardinality",
  "Worst nodes": "/reports/worst",
};

/** The customer and the month follow from tab to tab. */
export function ReportsLayout({ children, ...page }: ComponentProps<typeof Page>) {
  const [[customer], [month]] = [useSearchParam("customer"), useSearchParam("month")];
  return (
    <Page {...page}>
      <Tabs
        label="Reports"
        tabs={Object.entries(TABS).map(([title, to]) => [title, url(to, { customer, month })])}
      />
      {children}
    </Page>
  );
}

/** This month and the 13 before it, which is as far as the longest retention reaches. In UTC. */
export function recentMonths(): [string, string][] {
  const now = new Date();
  return Array.from({ length: 14 }, (_, back) => {
    const first = new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - back));
    return [
      first.toISOString().slice(0, 7),
      first.toLocaleString("en", { month: "long", year: "numeric", timeZone: "UTC" }),
    ];
  });
}

export const useMonth = () => useSearchParam("month", new Date().toISOString().slice(0, 7));
