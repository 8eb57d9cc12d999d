import { QueryClient } from "@tanstack/react-query";

/** Enough to hand a prefetched answer to its page. An older one would pass for current. */
const CACHE_MS = 5000;

// The server may be on this network, so the browser's idea of being offline decides nothing.
export const queryClient = new QueryClient({
  defaultOptions: {
    queries: { networkMode: "always", gcTime: CACHE_MS, retry: false },
  },
});

/** Refetches all that a write can change, which is the REST API's data and no telemetry. */
export async function invalidateAfterWrite() {
  const predicate = ({ queryKey: [path] }: { queryKey: readonly unknown[] }) =>
    String(path).startsWith("/api/");
  // Invalidation alone would keep a first request that set out before the write.
  await queryClient.cancelQueries({ predicate });
  await queryClient.invalidateQueries({ predicate });
}

export const invalidateSession = () =>
  queryClient.invalidateQueries({ queryKey: ["/api/session"] }, { cancelRefetch: false });
