import { quoted } from "../../api/prometheus";
import type { Incident } from "../../api/types";

function scopeOf({ id, cluster, node, kind, labels: { rack, switch: leaf } }: Incident) {
  if (node) return { title: node, labels: { cluster, node } };
  // Dead nodes, single sources and the whole cluster share this kind, and muting one must not mute the others.
  if (kind === "silent") return { title: `incident #${id}`, labels: { cluster, incident: String(id) } };
  const place = [rack && ` in rack ${rack}`, leaf && ` on switch ${leaf}`].join("");
  return {
    title: `${kind} incidents of ${cluster ?? "every cluster"}${place}`,
    labels: { cluster, kind, rack, switch: leaf },
  };
}

/** What an incident's Silence button mutes. */
export function silenceScope(incident: Incident): { title: string; matchers: string[] } {
  const { title, labels } = scopeOf(incident);
  const pairs = Object.entries<string | null | undefined>(labels);
  return { title, matchers: pairs.flatMap(([name, value]) => (value ? [`${name}=${quoted(value)}`] : [])) };
}
