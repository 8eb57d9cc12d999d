import { useMemo, useState } from "react";
import { usePathname } from "wouter/use-browser-location";

import { assignedTo } from "../api/incidents";
import { POLL_MS, useGet } from "../api/query";
import { hasAccess, shownName, useSession } from "../api/session";
import { Link } from "../router/Link";
import { links } from "../router/links";
import { Badge } from "../ui/Badge";
import { ActionButton } from "../ui/Form";
import { Icon } from "../ui/Icon";
import { toggleTheme, useTheme } from "../ui/theme";
import { CommandPalette } from "./CommandPalette";
import { NAV_ITEMS } from "./navItems";
import { ShortcutHelp, useShortcuts } from "./shortcuts";
import { signOut } from "./tabs";

function AssignedCount() {
  const { data } = useGet("/api/incidents", assignedTo(useSession().name), { pollMs: 5 * POLL_MS });
  if (!data?.items.length) return null;
  return <Badge>{`${data.items.length}${data.next ? "+" : ""}`}</Badge>;
}

export function Sidebar() {
  const session = useSession();
  const path = usePathname();
  const theme = useTheme();
  const [menuOpen, setMenuOpen] = useState(false);
  const [dialog, setDialog] = useState<"palette" | "help">();
  const navItems = useMemo(() => NAV_ITEMS.filter(({ access }) => hasAccess(session, access)), [session]);
  useShortcuts(navItems, setDialog);

  const current = navItems.findLast((item) => `${path}/`.startsWith(`${item.path}/`));
  const groups = [...new Set(navItems.map(({ group }) => group))];
  const close = () => setDialog(undefined);
  return (
    <header className="side" data-open={menuOpen}>
      <div className="side-top">
        <Link to="/" className="brand">
          <img src="/icon.svg" alt="" width={22} height={22} />
          fleetwatch
        </Link>
        <button className="jump-button" onClick={() => setDialog("palette")}>
          <Icon name="search" />
          Jump to <kbd>/</kbd>
        </button>
        <button
          className="menu-button"
          aria-label="Menu"
          aria-expanded={menuOpen}
          onClick={() => setMenuOpen(!menuOpen)}
        >
          <Icon name="menu" />
        </button>
      </div>
      <nav aria-label="Main">
        {groups.map((group) => (
          <div key={group} role="group" aria-label={group}>
            <p>{group}</p>
            {navItems
              .filter((item) => item.group === group)
              .map((item) => (
                <Link
                  key={item.path}
                  to={item.path}
                  liveOnly
                  aria-current={item === current ? "page" : undefined}
                  onClick={() => setMenuOpen(false)}
                >
                  <Icon name={item.icon} />
                  {item.title}
                  {item.path === links.myIncidents && <AssignedCount />}
                </Link>
              ))}
          </div>
        ))}
      </nav>
      <div className="side-foot">
        <p>
          <strong>{shownName(session.name)}</strong>
          <span className="muted">
            {session.customer ? `${session.role} of ${session.customer}` : session.role}
          </span>
        </p>
        <button
          className="quiet"
          aria-label={theme === "dark" ? "Light theme" : "Dark theme"}
          onClick={toggleTheme}
        >
          <Icon name={theme === "dark" ? "sun" : "moon"} />
        </button>
        <button className="quiet" aria-label="Keyboard shortcuts" onClick={() => setDialog("help")}>
          <Icon name="unknown" />
        </button>
        <ActionButton className="quiet" action={signOut}>
          Sign out
        </ActionButton>
      </div>
      {dialog === "palette" && <CommandPalette navItems={navItems} onClose={close} />}
      {dialog === "help" && <ShortcutHelp navItems={navItems} onClose={close} />}
    </header>
  );
}
