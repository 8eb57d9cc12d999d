import { Link } from "../../router/Link";
import { links } from "../../router/links";

function pageOf(reason: string): string | undefined {
  if (/^(silence|maintenance window) /.test(reason)) return "/alerts/silences";
  if (reason.startsWith("route ")) return "/alerts/routes";
  const inhibitor = /^alert (\w+)$/.exec(reason)?.[1];
  return inhibitor && links.alert(inhibitor);
}

/** An alert's `muted_by`, as a link if it names something with a page. */
export function MuteCause({ reason }: { reason: string }) {
  const to = pageOf(reason);
  return to ? <Link to={to}>Muted by {reason}</Link> : `Muted: ${reason}`;
}
