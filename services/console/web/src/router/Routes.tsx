import type { ComponentType, ReactNode } from "react";
import { Route, Switch } from "wouter";
import { usePathname } from "wouter/use-browser-location";

export interface PageProps<Name extends string = never> {
  /** The values of the route's `:name` segments. */
  params: Record<Name, string>;
}

export interface PageRoute {
  path: string;
  page: ComponentType<PageProps<string>>;
}

const decoded = (params: Record<string, string | undefined>) =>
  Object.fromEntries(Object.entries(params).map(([name, value = ""]) => [name, decodeURIComponent(value)]));

/** Draws the first route that matches. */
export function Routes({ routes, notFound }: { routes: PageRoute[]; notFound: ReactNode }) {
  // wouter's own location is half decoded, so a node named `a%2Fb` would read as one named `a/b`.
  return (
    <Switch location={usePathname()}>
      {routes.map(({ path, page: Page }) => (
        <Route key={path} path={path}>
          {(params) => <Page params={decoded(params)} />}
        </Route>
      ))}
      <Route>{notFound}</Route>
    </Switch>
  );
}
