import "./explore.css";

import { useState } from "react";

import { useClusterIds } from "../../api/clusters";
import { type ResourceField, useLogLabels } from "../../api/logs";
import type { TimeSpan } from "../../api/prometheus";
import { humanize } from "../../format";
import { setSearchParams, useSearchParam, useSearchParams } from "../../router/searchParams";
import { useTimeRange } from "../../router/timeRange";
import { Notice } from "../../ui/Badge";
import { Checkbox, Filter } from "../../ui/Form";
import { Page } from "../../ui/Page";
import { QueryBoundary } from "../../ui/QueryBoundary";
import { aliasesIn, type LogKind, logQuery, scopeOf } from "./logQuery";
import { LiveTail, SearchResults } from "./LogResults";
import { SearchBox } from "./SearchBox";

/** Logs or events, chosen by filters or by a LogQL query that replaces them. */
export function LogSearch({ kind }: { kind: LogKind }) {
  const range = useTimeRange();
  const search = useSearchParams();
  const clusters = useClusterIds();
  const [cluster] = useSearchParam("cluster");
  const [written] = useSearchParam("query");
  const [contains] = useSearchParam("contains");
  const live = search.has("live");
  const scope = `{${scopeOf(kind, cluster).join(", ")}}`;
  const labels = useLogLabels(scope, range);
  const filtered = (text: string) => logQuery(kind, search, text, labels.data ?? []);
  const query = written || filtered(contains);
  /** The LogQL that was left for the filters. It comes back unless they have changed since. */
  const [left, setLeft] = useState<{ filters: string; typed: string }>();
  const edit = (typed: string) => {
    const filters = filtered(typed);
    setSearchParams({ contains: typed, query: (left?.filters === filters && left.typed) || filters });
  };
  const leave = (typed: string) => {
    setLeft({ filters: filtered(contains), typed });
    setSearchParams({ query: null });
  };
  const fields: ResourceField[] = ["node", "namespace", "pod"];

  const flag = (name: string, label: string) => (
    <Checkbox
      label={label}
      checked={search.has(name)}
      onChange={({ target }) => setSearchParams({ [name]: target.checked ? 1 : null }, { replace: true })}
    />
  );
  const tail = (
    <button aria-pressed={live} onClick={() => setSearchParams({ live: live ? null : 1 })}>
      Live tail
    </button>
  );
  return (
    <Page title={kind === "events" ? "Events" : "Logs"} range={live ? undefined : range} actions={tail}>
      <div role="search" className="stack search">
        <SearchBox
          label={written ? "LogQL query" : "Text to find"}
          placeholder={`Text to find, such as ${kind === "events" ? "Evicted" : "Xid"}`}
          value={written || contains}
          onSearch={(typed) => setSearchParams({ [written ? "query" : "contains"]: typed })}
          actions={(typed) => (
            <button type="button" onClick={() => (written ? leave : edit)(typed)}>
              {written ? "Back to filters" : "Edit as LogQL"}
            </button>
          )}
        />
        {!written && (
          <div className="row">
            <Filter
              label="Cluster"
              all="All clusters"
              options={clusters}
              value={cluster}
              onChange={(next) => setSearchParams({ cluster: next, node: null, namespace: null, pod: null })}
            />
            {fields.map((field) => (
              <ResourceFilter
                key={field}
                field={field}
                scope={cluster ? scope : null}
                label={aliasesIn(labels.data ?? [], field)[0]}
                span={range}
              />
            ))}
            {flag("trouble", kind === "events" ? "Warnings only" : "Warnings and errors")}
            {flag("anycase", "Ignore case")}
          </div>
        )}
        {!written && kind === "lines" && search.has("trouble") && (
          <Notice tone="info">
            Lines whose sender gave no level are left out, even if their text tells of an error.
          </Notice>
        )}
      </div>
      <QueryBoundary query={labels}>
        {() => {
          const results = { kind, query, highlight: written ? "" : contains };
          if (live) return <LiveTail key={query} {...results} />;
          return (
            <SearchResults key={JSON.stringify([query, range.from, range.to])} {...results} range={range} />
          );
        }}
      </QueryBoundary>
    </Page>
  );
}

interface ResourceFilterProps {
  field: ResourceField;
  /** Null for the whole fleet, which has too many values to list. */
  scope: string | null;
  label?: string;
  span: TimeSpan;
}

function ResourceFilter({ field, scope, label, span }: ResourceFilterProps) {
  const [value, setValue] = useSearchParam(field);
  const values = useLogLabels(label ? scope : null, span, label).data ?? [];
  if (!value && values.length === 0) return null;
  return (
    <Filter
      label={humanize(field)}
      all={`All ${field}s`}
      options={values}
      value={value}
      onChange={setValue}
    />
  );
}
