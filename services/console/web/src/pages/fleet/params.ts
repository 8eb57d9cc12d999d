import { QUEUE_FILTER } from "../../api/incidents";

/** Shared with the prefetch, whose answers are used only if it asked for the same. */
export const fleetParams = (customer: string) => ({
  nodes: { query: { customer } },
  queue: { query: { ...QUEUE_FILTER, customer } },
});
