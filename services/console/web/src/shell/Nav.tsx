import { useMemo, useState } from "react";

import { request } from "../api/client";
import { ActionButton } from "../ui/Form";
import { Icon } from "../ui/Icon";
import { Jump } from "./Jump";
import { ShortcutHelp, useShortcuts } from "./keys";
import { Link, usePath } from "./router";
import { DESTINATIONS } from "./routes";
import { may, useSession } from "./session";
import { toggleTheme, useTheme } from "./theme";

async function signOut() {
  await request("DELETE", "/api/session");
  location.assign("/");
}

export function Nav() {
  const session = useSession();
  const path = usePath();
  const theme = useTheme();
  const [menuOpen, setMenuOpen] = useState(false);
  const [dialog, setDialog] = useState<"jump" | "help">();
  const destinations = useMemo(() => DESTINATIONS.filter(({ access }) => may(session, access)), [session]);
  useShortcuts(destinations, setDialog);

  const current = destinations.findLast((place) => `${path}/`.startsWith(`${place.path}/`));
  const groups = [...new Set(destinations.map(({ group }) => group))];
  const close = () => setDialog(undefined);
  return (
    <header className="side" data-open={menuOpen}>
      <div className="side-top">
        <Link to="/" className="brand">
          <img src="/icon.svg" alt="" width={22} height={22} />
          fleetwatch
        </Link>
        <button className="jump-button" onClick={() => setDialog("jump")}>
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
            {destinations
              .filter((place) => place.group === group)
              .map((place) => (
                <Link
                  key={place.path}
                  to={place.path}
                  liveOnly
                  aria-current={place === current ? "page" : undefined}
                  onClick={() => setMenuOpen(false)}
                >
                  <Icon name={place.icon} />
                  {place.title}
                </Link>
              ))}
          </div>
        ))}
      </nav>
      <div className="side-foot">
        <p>
          <strong>{session.name}</strong>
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
      {dialog === "jump" && <Jump destinations={destinations} onClose={close} />}
      {dialog === "help" && <ShortcutHelp destinations={destinations} onClose={close} />}
    </header>
  );
}
