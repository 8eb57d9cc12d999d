import type { ComponentType, ReactNode } from "react";
import { Route, Switch } from "wouter";
import { usePathname } from "wouter/use-browser-location";

import { type Access, hasAccess, useSession } from "../api/session";

export interface PageProps<Name extends string = never> {
  /** The values of the route's `:name` segments. */
  params: Record<Name, string>;
}

export interface PageRoute {
  path: string | RegExp;
  page: ComponentType<PageProps<string>>;
  access?: Access;
}

const decoded = (params: Record<string, string | undefined>) =>
  Object.fromEntries(Object.entries(params).map(([name, value = ""]) => [name, decodeURIComponent(value)]));

interface Props {
  routes: PageRoute[];
  notFound: ReactNode;
  notAllowed: ReactNode;
}

/** Draws the first route that matches. */
export function Routes({ routes, notFound, notAllowed }: Props) {
  const session = useSession();
  // wouter's own location is half decoded, so a node named `a%2Fb` would read as one named `a/b`.
  return (
    <Switch location={usePathname()}>
      {routes.map(({ path, page: Page, access }) => (
        <Route key={String(path)} path={path}>
          {(params) => (hasAccess(session, access) ? <Page params={decoded(params)} /> : notAllowed)}
        </Route>
      ))}
      <Route>{notFound}</Route>
    </Switch>
  );
}
