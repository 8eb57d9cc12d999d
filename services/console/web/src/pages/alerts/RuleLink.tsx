import type { ReactNode } from "react";

import type { Rule } from "../../api/types";
import { Link } from "../../router/Link";
import { links } from "../../router/links";

/** Charts a rule's expression. No page charts LogQL's, so those stay text. */
export function RuleLink({ rule: { expr, language }, children }: { rule: Rule; children: ReactNode }) {
  return language === "logql" ? children : <Link to={links.metrics(expr)}>{children}</Link>;
}
