import { Component, type ReactNode, Suspense, useEffect, useRef, useState } from "react";

import { ApiError, apiEvents, asError } from "../api/client";
import { useGet } from "../api/load";
import { Empty, Loading, Problem } from "../ui/State";
import { Nav } from "./Nav";
import { Page } from "./Page";
import { Link, match, setSearch, usePath } from "./router";
import { ROUTES } from "./routes";
import { type Session, SessionContext } from "./session";
import { SignIn } from "./SignIn";

export function App() {
  const session = useGet<Session>("/api/session");
  const [ended, setEnded] = useState(false);
  useEffect(() => {
    const end = () => setEnded(true);
    apiEvents.addEventListener("signedout", end);
    return () => apiEvents.removeEventListener("signedout", end);
  }, []);
  useEffect(() => {
    // A used sign-in link does not matter to somebody who is signed in.
    if (session.data && new URLSearchParams(location.search).has("signin"))
      setSearch({ signin: null }, { replace: true });
  }, [session.data]);

  if (ended || (session.error instanceof ApiError && session.error.status === 401)) return <SignIn />;
  if (!session.data) return <main>{session.error ? <Problem error={session.error} /> : <Loading />}</main>;
  return (
    <SessionContext value={session.data}>
      <a className="skip" href="#main">
        Skip to content
      </a>
      <div className="shell">
        <Nav />
        <Main />
      </div>
    </SessionContext>
  );
}

function Main() {
  const path = usePath();
  const main = useRef<HTMLElement>(null);
  const shown = useRef(path);
  useEffect(() => {
    // As a page load would, so that a screen reader starts at the new page.
    if (shown.current !== path) main.current?.focus({ preventScroll: true });
    shown.current = path;
  }, [path]);
  return (
    <main id="main" ref={main} tabIndex={-1}>
      <Boundary key={path}>
        <Suspense fallback={<Loading />}>
          <Routed path={path} />
        </Suspense>
      </Boundary>
    </main>
  );
}

function Routed({ path }: { path: string }) {
  for (const route of ROUTES) {
    const params = match(route.path, path);
    if (params) return <route.page params={params} />;
  }
  return (
    <Page title="Not found">
      <Empty title="No page has this address">
        <Link to="/">Go to the fleet</Link>
      </Empty>
    </Page>
  );
}

/** Keeps the navigation when a page fails, as it does when an upgrade has replaced its files. */
class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  state: { error?: Error } = {};

  static getDerivedStateFromError(thrown: unknown) {
    return { error: asError(thrown) };
  }

  render() {
    if (!this.state.error) return this.props.children;
    return (
      <Page title="This page failed" actions={<button onClick={() => location.reload()}>Reload</button>}>
        <Problem error={this.state.error} />
      </Page>
    );
  }
}
