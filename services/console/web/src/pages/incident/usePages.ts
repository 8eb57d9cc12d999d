import { POLL_MS, useGet } from "../../api/query";
import { useHasAccess } from "../../api/session";
import type { Delivery, Incident } from "../../api/types";
import type { TimelineEntry } from "../../fleet/TimelineList";
import { toMs } from "../../format";
import { outcome } from "../alerts/DeliveryTable";

/** The reasons that ask somebody to act. */
const PAGES: Partial<Record<Delivery["reason"], string>> = {
  firing: "",
  repeat: ", as a reminder",
  escalated: ", as an escalation",
  assigned: ", to tell the assignee",
};

const lastTriedMs = ({ attempts, queued_at }: Delivery) => toMs(attempts.at(-1)?.at ?? queued_at);

/** "Paged" only once the receiver has taken it. */
function entryOf(delivery: Delivery, through: string): TimelineEntry[] {
  const { reason, receiver, state, queued_at } = delivery;
  const why = PAGES[reason];
  if (why === undefined) return [];
  const [text, time] = [receiver + why + through, lastTriedMs(delivery)];
  switch (state) {
    case "delivered":
      return [{ time, source: "Paged", tone: "info", text }];
    case "pending":
      return [
        { time: toMs(queued_at), source: "Queued", tone: "warning", text: `${text}: ${outcome(delivery)}` },
      ];
    case "failed":
      return [
        { time, source: "Not delivered", tone: "critical", text: `${text}, given up: ${outcome(delivery)}` },
      ];
  }
}

function useDeliveries(incident: number | null | undefined) {
  const enabled = useHasAccess("staff") && incident != null;
  return useGet("/api/deliveries", { query: { incident, limit: 200 } }, { enabled, pollMs: POLL_MS });
}

/** What became of the incident's pages, and of its parent's, which page for it. Only staff are told. */
export function usePages({ id, parent, opened_at }: Incident): { entries: TimelineEntry[]; error?: Error } {
  const [own, parents] = [useDeliveries(id), useDeliveries(parent)];
  const ownItems = own.data?.items ?? [];
  // A page that the parent had done with before this incident opened told nobody of it.
  const others = (parents.data?.items ?? [])
    .filter((delivery) => delivery.state === "pending" || lastTriedMs(delivery) >= toMs(opened_at))
    .filter(({ id }) => ownItems.every((other) => other.id !== id));
  const entries = [
    ...ownItems.flatMap((delivery) => entryOf(delivery, "")),
    ...others.flatMap((delivery) => entryOf(delivery, `, through incident #${String(parent)}`)),
  ];
  return { entries, error: own.error ?? parents.error };
}
