import { Suspense, useEffect, useRef } from "react";
import { Router } from "wouter";
import { usePathname } from "wouter/use-browser-location";

import { isUnauthorized } from "../api/errors";
import { useGet } from "../api/query";
import { SessionContext } from "../api/session";
import { Link } from "../router/Link";
import { goTo } from "../router/navigation";
import { Routes } from "../router/Routes";
import { setSearchParams } from "../router/searchParams";
import { Page } from "../ui/Page";
import { EmptyState, ErrorMessage, Loading } from "../ui/status";
import { ErrorBoundary } from "./ErrorBoundary";
import { ROUTES } from "./routes";
import { Sidebar } from "./Sidebar";
import { SignIn } from "./SignIn";

const followLink = (_: unknown, href: string) => goTo(href);

export function App() {
  const session = useGet("/api/session");
  useEffect(() => {
    // A used sign-in link does not matter to somebody who is signed in.
    if (session.data && new URLSearchParams(location.search).has("signin"))
      setSearchParams({ signin: null }, { replace: true });
  }, [session.data]);

  if (isUnauthorized(session.error)) return <SignIn />;
  if (!session.data)
    return <main>{session.error ? <ErrorMessage error={session.error} /> : <Loading />}</main>;
  return (
    <SessionContext value={session.data}>
      <a className="skip" href="#main">
        Skip to content
      </a>
      <Router aroundNav={followLink}>
        <div className="shell">
          <Sidebar />
          <Main />
        </div>
      </Router>
    </SessionContext>
  );
}

function Main() {
  const path = usePathname();
  const main = useRef<HTMLElement>(null);
  const shown = useRef(path);
  useEffect(() => {
    // As a page load would, so that a screen reader starts at the new page.
    if (shown.current !== path) main.current?.focus({ preventScroll: true });
    shown.current = path;
  }, [path]);
  return (
    <main id="main" ref={main} tabIndex={-1}>
      <ErrorBoundary key={path}>
        <Suspense fallback={<Loading />}>
          <Routes routes={ROUTES} notFound={<NotFound />} />
        </Suspense>
      </ErrorBoundary>
    </main>
  );
}

function NotFound() {
  return (
    <Page title="Not found">
      <EmptyState title="No page has this address">
        <Link to="/">Go to the fleet</Link>
      </EmptyState>
    </Page>
  );
}
