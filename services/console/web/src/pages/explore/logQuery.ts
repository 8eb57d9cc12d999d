import { EVENT_SERVICE, LABEL_ALIASES, labelMatcher, type ResourceField } from "../../api/logs";
import { quoted } from "../../api/prometheus";

export type LogKind = "lines" | "events";

/** A regular expression that matches just this text. */
export const escapeRegExp = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

export const aliasesIn = (labels: string[], field: ResourceField): string[] =>
  LABEL_ALIASES[field].filter((name) => labels.includes(name));

/** The streams that the page's other filters choose among. */
export function scopeOf(kind: LogKind, cluster: string | null): string[] {
  const matchers = cluster ? [labelMatcher("cluster", cluster)] : [];
  return kind === "events" ? [...matchers, labelMatcher("service_name", EVENT_SERVICE)] : matchers;
}

/** The address's filters as LogQL. `labels` are the names that the streams in scope use. */
export function logQuery(kind: LogKind, search: URLSearchParams, labels: string[]): string {
  const matchers = scopeOf(kind, search.get("cluster"));
  const stages: string[] = [];
  const contains = search.get("contains");
  if (contains) {
    const pattern = `(?i)${escapeRegExp(contains)}`;
    stages.push(search.has("anycase") ? `|~ ${quoted(pattern)}` : `|= ${quoted(contains)}`);
  }
  for (const field of ["node", "namespace", "pod"] as const) {
    const value = search.get(field);
    if (!value) continue;
    const tests = aliasesIn(labels, field).map((name) => labelMatcher(name, value));
    // A selector is answered from the index, but cannot say "or".
    if (field === "pod" && kind === "events") stages.push(`| ${labelMatcher("k8s_object_name", value)}`);
    else if (tests.length > 1) stages.push(`| ${tests.join(" or ")}`);
    else matchers.push(tests[0] ?? labelMatcher(field, value));
  }
  if (search.has("trouble")) stages.push('| detected_level=~"(?i)(warn|err|fatal|crit).*"');
  return [`{${matchers.join(", ")}}`, ...stages].join(" ");
}
