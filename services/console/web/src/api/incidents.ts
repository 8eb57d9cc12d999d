import { humanize } from "../format";
import { client, tagged } from "./client";
import type { Incident, Receiver } from "./types";

/** A summary ends with the explanation, which pages show apart. */
export const headline = ({ summary, explanation }: Incident): string =>
  summary.replace(`: ${explanation}`, "");

/** A suspended incident is `resolved` too, but only because its cluster was retired. */
export const stateName = ({ state, suspended }: Incident): string =>
  suspended ? "Closed, not repaired" : humanize(state);

/** The parameters of on-call's queue: by severity, and then by GPUs blocked. */
export const QUEUE_FILTER = { state: "unresolved", top_level: true, order: "blocked", limit: 200 };

/** An `info` incident is only recorded. */
export const needsAttention = ({ severity }: Incident): boolean => severity !== "info";

/** The parameters of the incidents that wait for one person. */
export const assignedTo = (assignee: string) => ({
  query: { assignee, state: "unresolved", order: "blocked", limit: 200 },
});

/** Those that tell a person of an assignment. As on the server, letter case does not matter. */
export const receiversOf = (name: string, receivers: Receiver[]): Receiver[] =>
  receivers.filter(({ person }) => person?.toLowerCase() === name.toLowerCase());

export const readIncident = (id: number) =>
  tagged(client.GET("/api/incidents/{id}", { params: { path: { id } } }));
