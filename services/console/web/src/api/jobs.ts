export type Phase = "pending" | "running" | "succeeded" | "failed" | "ended" | "unknown";

export interface JobName {
  cluster: string;
  namespace: string;
  name: string;
}

export interface Job extends JobName {
  customer: string;
  kind: string;
  phase: Phase;
  started_at: string;
  last_seen_at: string;
  nodes: string[];
  gpus: number;
}

export interface JobDetail extends Job {
  pods?: { pod: string; node: string; from: string }[];
}

export interface Stall {
  stalled: boolean;
  state: string;
  verdict: "hardware" | "fabric" | "storage" | "no_evidence" | "too_little_data";
  summary: string;
  began_at: string | null;
  node: string | null;
  gpu: string | null;
  /** Its pace as a share of its usual one. */
  progress: number | null;
  lost_gpu_hours: number;
  evidence: { time: string; node: string | null; text: string; incident: number | null }[];
  stragglers: { node: string; gpu: string | null; since: string; speed: number | null }[];
  exclude_snippet: string | null;
  missing: string[];
}
