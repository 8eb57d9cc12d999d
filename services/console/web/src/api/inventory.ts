import type { Pod, Repair, Severity, Trend } from "./incidents";

export type Health = "healthy" | "warning" | "critical" | "repair" | "unknown";

export interface Cluster {
  id: string;
  customer: string;
  state: "live" | "observing" | "paused" | "retired";
  simulated?: boolean;
}

export interface Gpu {
  uuid: string;
  index: string | null;
  health: Health;
}

export interface FleetNode<G = Gpu> {
  customer: string;
  cluster: string;
  name: string;
  health: Health;
  last_seen_at: string | null;
  booted_at: string | null;
  repair: Repair | null;
  /** The unresolved ones. */
  incidents: number[];
  gpus: G[];
}

/** A node of `/api/health-map`. */
export interface MapNode extends Pick<FleetNode, "cluster" | "name" | "health" | "incidents"> {
  gpus: [index: string | null, health: Health][];
}

export interface GpuDetail extends Gpu {
  pci: string | null;
  model: string | null;
  driver: string | null;
  serial: string | null;
  last_seen_at: string | null;
  pods: Pod[];
  corrected_errors: Trend | null;
  remapped_rows: Trend | null;
}

export interface NodeDetail extends FleetNode<GpuDetail> {
  /** Those that are failing now. */
  conditions: string[];
}

interface Whereabouts {
  cluster: string | null;
  node: string | null;
}

export interface GpuHistory {
  placements: (Whereabouts & { first_seen_at: string; last_seen_at: string })[];
  faults: (Whereabouts & {
    incident: number | null;
    at: string;
    kind: string;
    code: number | string | null;
    action: string;
    severity: Severity;
  })[];
}
