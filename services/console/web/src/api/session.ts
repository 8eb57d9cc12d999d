import { createContext, useContext } from "react";

import type { Role, Session } from "./types";

const ROLES: Role[] = ["viewer", "operator", "admin"];

/** As the API's checks: `staff` is any role but no customer. */
export type Access = Role | "staff";

export const SessionContext = createContext<Session>({ name: "", role: "viewer", customer: null });

export const useSession = (): Session => useContext(SessionContext);

/** Only decides what is shown. The API enforces it. */
export function hasAccess(session: Session, access: Access = "viewer"): boolean {
  if (access === "viewer") return true;
  return !session.customer && (access === "staff" || ROLES.indexOf(session.role) >= ROLES.indexOf(access));
}

export const useHasAccess = (access: Access): boolean => hasAccess(useSession(), access);
