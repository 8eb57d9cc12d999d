import { COLOUR_CODE, EVENT_SERVICE, LABEL_ALIASES, labelMatcher, type ResourceField } from "../../api/logs";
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

/** Lines are shown without their colour codes, so the text may have some between its words. */
function lineFilter(text: string, anyCase: boolean): string {
  const pieces = text.match(/[\p{L}\p{N}]+|./gsu) ?? [];
  if (pieces.length === 1 && !anyCase) return `|= ${quoted(text)}`;
  const pattern = `${anyCase ? "(?i)" : ""}${pieces.map(escapeRegExp).join(`(?:${COLOUR_CODE})*`)}`;
  return `|~ ${pattern.includes("`") ? quoted(pattern) : `\`${pattern}\``}`;
}

/** The address's filters and a text as LogQL. `labels` are the names that the streams in scope use. */
export function logQuery(kind: LogKind, search: URLSearchParams, contains: string, labels: string[]): string {
  const matchers = scopeOf(kind, search.get("cluster"));
  const stages: string[] = [];
  if (contains) stages.push(lineFilter(contains, search.has("anycase")));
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
