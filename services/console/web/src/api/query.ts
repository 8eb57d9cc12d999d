/** TanStack Query, with the console's rule that old data stays on screen but never passes for current. */

import { hashKey, noop, type QueryKey, queryOptions, useQuery } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";

import { get, type GetArgs, type GetParams, type GetPath, type GetResponse } from "./client";
import { ApiError, isTemporary } from "./errors";
import { queryClient } from "./queryClient";

export const POLL_MS = 3000;
const RETRY_MS = 5000;
/** Data is called out of date once its refetch has taken this long, and three times as long as the last did. */
const OVERDUE_MS = 10_000;
/** Well over the 60 s that the server gives a query, since the browser queues requests too. */
const TIMEOUT_MS = 120_000;

export interface QueryResult<T> {
  /** Stays while the next request runs, and when a refetch fails, so that nothing flickers. */
  data?: T;
  error?: Error;
  /** Nothing has come yet for the present key. */
  loading: boolean;
  /** The data is that of other filters or another range, and the right data is on its way. */
  superseded?: boolean;
}

export interface QueryOptions {
  enabled?: boolean;
  /** Refetches this often while the tab is visible. */
  pollMs?: number;
}

type Fetcher<T> = (signal: AbortSignal) => Promise<T>;

function options<T>(queryKey: QueryKey, fetcher: Fetcher<T>, { enabled = true, pollMs }: QueryOptions = {}) {
  return queryOptions({
    queryKey,
    queryFn: ({ signal }) => {
      const timeout = AbortSignal.timeout(TIMEOUT_MS);
      return fetcher(AbortSignal.any([signal, timeout])).catch((error: unknown) => {
        throw timeout.aborted ? new ApiError(0, "the server does not answer") : error;
      });
    },
    enabled,
    staleTime: pollMs,
    refetchInterval: ({ state }) => pollMs ?? (isTemporary(state.error) && RETRY_MS),
    refetchOnWindowFocus: ({ state }) => pollMs !== undefined || isTemporary(state.error),
  });
}

function useOverdue(fetching: boolean): boolean {
  const [overdue, setOverdue] = useState(false);
  const lastTookMs = useRef(0);
  useEffect(() => {
    if (!fetching) return undefined;
    const began = performance.now();
    const timer = setTimeout(() => setOverdue(true), Math.max(OVERDUE_MS, 3 * lastTookMs.current));
    return () => {
      clearTimeout(timer);
      lastTookMs.current = performance.now() - began;
      setOverdue(false);
    };
  }, [fetching]);
  return fetching && overdue;
}

interface Settled<T> {
  key?: string;
  /** The page's URL when the data came. If the key changes and this does not, only the clock has moved. */
  href?: string;
  data?: T;
  error?: Error;
}

/** `queryKey` must hold all that `fetcher` depends on, since equal keys share one request. */
export function useApiQuery<T>(
  queryKey: QueryKey,
  fetcher: Fetcher<T>,
  given?: QueryOptions,
): QueryResult<T> {
  const query = useQuery(options(queryKey, fetcher, given));
  const overdue = useOverdue(query.isFetching);

  // `keepPreviousData` would drop the data when the next key fails, and the error while it is retried.
  const [settled, setSettled] = useState<Settled<T>>({});
  const [key, error] = [hashKey(queryKey), query.error ?? undefined];
  const isNew = key !== settled.key || error !== settled.error || (!error && query.data !== settled.data);
  if (!query.isPending && isNew) {
    const { href } = location;
    const keepsData = error && (settled.key === key || settled.href === href);
    setSettled(keepsData ? { ...settled, key, error } : { key, href, data: query.data, error });
  }

  if (given?.enabled === false) return { loading: false };
  const late = overdue && settled.data !== undefined;
  return {
    data: settled.data,
    error: settled.error ?? (late ? new ApiError(0, "the server has not answered yet") : undefined),
    loading: settled.key !== key,
    superseded: settled.key !== key && settled.href !== location.href,
  };
}

function getQuery<Path extends GetPath>(path: Path, params: GetParams<Path> | undefined) {
  const fetcher = (signal: AbortSignal) => get(path, ...([params, signal] as GetArgs<Path, AbortSignal>));
  return [[path, params ?? {}], fetcher] as const;
}

export function useGet<Path extends GetPath>(
  path: Path,
  ...[params, given]: GetArgs<Path, QueryOptions>
): QueryResult<GetResponse<Path>> {
  return useApiQuery(...getQuery(path, params), given);
}

/** Starts the request of a `useGet` that is about to be drawn. */
export function prefetch<Path extends GetPath>(path: Path, ...[params]: GetArgs<Path, never>) {
  // The page asks again, and shows the error then.
  queryClient.query(options(...getQuery(path, params))).catch(noop);
}
