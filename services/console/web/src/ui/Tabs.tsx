import { usePathname } from "wouter/use-browser-location";

import { Link } from "../router/Link";

/** Links between sibling pages, as title and address. */
export function Tabs({ label, tabs }: { label: string; tabs: [string, string][] }) {
  const path = usePathname();
  return (
    <nav className="tabs" aria-label={label}>
      {tabs.map(([title, to]) => (
        <Link key={to} to={to} aria-current={to.split("?")[0] === path ? "page" : undefined}>
          {title}
        </Link>
      ))}
    </nav>
  );
}
