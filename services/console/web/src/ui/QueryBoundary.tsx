import type { ReactNode } from "react";

import type { QueryResult } from "../api/query";
import { ErrorMessage, Loading } from "./status";

/** Draws loaded data. It stays while other data is loaded, dimmed, and if a reload fails, marked as out of date. */
export function QueryBoundary<T>({
  query,
  children,
}: {
  query: QueryResult<T>;
  children: (data: T) => ReactNode;
}) {
  if (query.data === undefined) return query.error ? <ErrorMessage error={query.error} /> : <Loading />;
  return (
    <>
      {query.error && <ErrorMessage error={query.error} stale />}
      {query.superseded && (
        <p className="reloading" role="status" aria-busy>
          <span>Loading…</span>
        </p>
      )}
      {children(query.data)}
    </>
  );
}
