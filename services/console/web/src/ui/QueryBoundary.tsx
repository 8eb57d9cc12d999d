import type { ReactNode } from "react";

import type { QueryResult } from "../api/query";
import { ErrorMessage, Loading } from "./status";

/** Draws loaded data. If a reload fails the data stays, marked as out of date. */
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
      {children(query.data)}
    </>
  );
}
