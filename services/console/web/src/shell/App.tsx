import { Activity, Suspense, useEffect, useRef } from "react";
import { Router } from "wouter";
import { usePathname } from "wouter/use-browser-location";

import { isUnauthorized } from "../api/errors";
import { useGet } from "../api/query";
import { SessionContext } from "../api/session";
import type { Session } from "../api/types";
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
import { announceSignIn } from "./tabs";

const followLink = (_: unknown, href: string) => goTo(href);

export function App() {
  const { data: session, error } = useGet("/api/session");
  const hasEnded = isUnauthorized(error);
  const user = hasEnded ? undefined : JSON.stringify(session);
  const firstUser = useRef(user);
  useEffect(() => {
    if (!user) return;
    // Nothing that one user has loaded or typed is left for the next.
    if ((firstUser.current ??= user) !== user) location.reload();
    announceSignIn();
    // A failed sign-in does not matter to somebody who is signed in.
    if (new URLSearchParams(location.search).has("signin"))
      setSearchParams({ signin: null }, { replace: true });
  }, [user]);

  if (!session && !hasEnded) return <main>{error ? <ErrorMessage error={error} /> : <Loading />}</main>;
  return (
    <>
      {hasEnded && <SignIn resumes={session} />}
      {/* Hidden, the page keeps its open forms for when the user is back. */}
      <Activity mode={hasEnded ? "hidden" : "visible"}>{session && <Shell session={session} />}</Activity>
    </>
  );
}

function Shell({ session }: { session: Session }) {
  return (
    <SessionContext value={session}>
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
          <Routes routes={ROUTES} notFound={<NotFound />} notAllowed={<NotAllowed />} />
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

function NotAllowed() {
  return (
    <Page title="Not allowed">
      <EmptyState title="Your role does not open this page">
        An admin can give you another. <Link to="/">Go to the fleet</Link>
      </EmptyState>
    </Page>
  );
}
