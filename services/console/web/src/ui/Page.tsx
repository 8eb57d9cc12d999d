import type { ReactNode } from "react";

import { Link } from "../router/Link";
import type { TimeRange } from "../router/timeRange";
import { Notice } from "./Badge";
import { TimeRangePicker } from "./TimeRangePicker";

interface Props {
  title: string;
  /** The pages above this one, as title and address. */
  crumbs?: [string, string][];
  /** Beside the title. */
  badges?: ReactNode;
  /** Below the title. */
  about?: ReactNode;
  actions?: ReactNode;
  /** Shows the picker of the time range. */
  range?: TimeRange;
  children: ReactNode;
}

export function Page({ title, crumbs, badges, about, actions, range, children }: Props) {
  return (
    <div className="page">
      <title>{`${title} · fleetwatch`}</title>
      <div className="page-head">
        <div>
          {crumbs && (
            <nav aria-label="Breadcrumb" className="crumbs">
              {crumbs.map(([name, to]) => (
                <Link key={to} to={to}>
                  {name}
                </Link>
              ))}
            </nav>
          )}
          <div className="row">
            <h1>{title}</h1>
            {badges}
          </div>
          {about && <p className="muted">{about}</p>}
        </div>
        <div className="row">
          {actions}
          {range && <TimeRangePicker range={range} />}
        </div>
      </div>
      {range?.replaced && (
        <Notice tone="warning">
          The time range in the address has not begun, or cannot be read, so this page shows its usual range.
        </Notice>
      )}
      {children}
    </div>
  );
}
