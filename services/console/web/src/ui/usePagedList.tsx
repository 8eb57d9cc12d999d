import { useState } from "react";

import type { GetArgs, GetParams, GetResponse } from "../api/client";
import { type QueryOptions, useGet } from "../api/query";
import { number } from "../format";

const FIRST_LIMIT = 200;
/** The API's largest page. */
const MAX_LIMIT = 10_000;

type PagedPath = "/api/alerts" | "/api/alert-history" | "/api/audit" | "/api/deliveries" | "/api/silences";

/** A list of the newest items, and a footer that loads older ones. It stays one request, so a refetch skips none. */
export function usePagedList<Path extends PagedPath>(
  path: Path,
  filter?: GetParams<Path>["query"],
  options?: QueryOptions,
) {
  const [limit, setLimit] = useState(FIRST_LIMIT);
  const list = useGet(path, ...([{ query: { ...filter, limit } }, options] as GetArgs<Path, QueryOptions>));
  const page: GetResponse<PagedPath> | undefined = list.data;
  const more = page?.next && (
    <div className="table-foot">
      <span className="muted">The newest {number(page.items.length)} are loaded</span>
      {limit < MAX_LIMIT && (
        <button className="quiet" onClick={() => setLimit(Math.min(MAX_LIMIT, limit * 4))}>
          Load older
        </button>
      )}
    </div>
  );
  return [list, more] as const;
}
