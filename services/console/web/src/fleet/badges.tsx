import { stateName } from "../api/incidents";
import type { Cluster, Health, Incident, Phase, Severity, Stall } from "../api/types";
import { humanize } from "../format";
import { Badge, type Tone } from "../ui/Badge";

/** The worst first. */
export const HEALTH: Record<Health, { word: string; tone: Tone }> = {
  critical: { word: "Faulted", tone: "critical" },
  warning: { word: "Degraded", tone: "warning" },
  repair: { word: "In repair", tone: "repair" },
  unknown: { word: "Unknown", tone: "unknown" },
  healthy: { word: "Healthy", tone: "good" },
};

export const HEALTHS = Object.keys(HEALTH) as Health[];

export function HealthBadge({ health }: { health: Health }) {
  return <Badge tone={HEALTH[health].tone}>{HEALTH[health].word}</Badge>;
}

export function SeverityBadge({ severity }: { severity: Severity }) {
  return <Badge tone={severity}>{humanize(severity)}</Badge>;
}

export function StateBadge({ incident }: { incident: Incident }) {
  const resolved = incident.suspended ? "unknown" : "good";
  return <Badge tone={incident.state === "resolved" ? resolved : undefined}>{stateName(incident)}</Badge>;
}

const PHASES: Partial<Record<Phase, Tone>> = { running: "good", failed: "critical", unknown: "unknown" };

export function PhaseBadge({ phase }: { phase: Phase }) {
  return <Badge tone={PHASES[phase]}>{humanize(phase)}</Badge>;
}

/** For a job that is losing time. */
export const stallTone = (state: Stall["state"]): Tone => (state === "slowed" ? "warning" : "critical");

export function ClusterBadges({ cluster: { state = "live", simulated } }: { cluster: Cluster }) {
  return (
    <>
      {state !== "live" && <Badge>{humanize(state)}</Badge>}
      {simulated && <Badge>Simulated</Badge>}
    </>
  );
}
