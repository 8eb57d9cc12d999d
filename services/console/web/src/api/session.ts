import { createContext, useContext } from "react";

import type { Role, Session } from "./types";

const ROLES: Role[] = ["viewer", "operator", "admin"];

/** As the API's checks. A role is one of staff, `staff` is any of those, and `any-operator` may be a customer's too. */
export type Access = Role | "staff" | "any-operator";

export const SessionContext = createContext<Session>({ name: "", role: "viewer", customer: null });

export const useSession = (): Session => useContext(SessionContext);

/** Only decides what is shown. The API enforces it. */
export function hasAccess(session: Session, access: Access = "viewer"): boolean {
  if (access === "viewer") return true;
  if (access === "any-operator") return session.role !== "viewer";
  return !session.customer && (access === "staff" || ROLES.indexOf(session.role) >= ROLES.indexOf(access));
}

export const useHasAccess = (access: Access): boolean => hasAccess(useSession(), access);

/** Tokens of earlier releases may be named with spaces alone, and must not pass for nobody. */
export const shownName = (name: string): string => (name.trim() ? name : "(a token with a blank name)");
