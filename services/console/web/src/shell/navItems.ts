import type { Access } from "../api/session";
import { links } from "../router/links";
import type { IconName } from "../ui/Icon";

/** An entry of the navigation, and of the list that `/` opens. */
export interface NavItem {
  group: string;
  title: string;
  path: string;
  icon: IconName;
  /** `g`, then this key, goes there. */
  key?: string;
  access?: Access;
}

export const NAV_ITEMS: NavItem[] = [
  { group: "Watch", title: "Fleet", path: "/", icon: "grid", key: "f" },
  { group: "Watch", title: "Incidents", path: "/incidents", icon: "warning", key: "i" },
  {
    group: "Watch",
    title: "My incidents",
    path: links.myIncidents,
    icon: "person",
    key: "y",
    access: "staff",
  },
  { group: "Watch", title: "Handover", path: "/incidents/handover", icon: "swap", key: "h", access: "staff" },
  { group: "Watch", title: "Repairs", path: "/repairs", icon: "repair", key: "p", access: "staff" },
  { group: "Watch", title: "Clusters", path: "/clusters", icon: "server", key: "c" },
  { group: "Watch", title: "Jobs", path: "/jobs", icon: "layers", key: "j" },
  { group: "Watch", title: "Versions", path: "/versions", icon: "chip", key: "v" },
  { group: "Explore", title: "Metrics", path: "/explore/metrics", icon: "chart", key: "m" },
  { group: "Explore", title: "Logs", path: "/explore/logs", icon: "lines", key: "l" },
  { group: "Explore", title: "Events", path: "/explore/events", icon: "info", key: "e" },
  { group: "Explore", title: "Traces", path: "/explore/traces", icon: "trace", key: "t" },
  { group: "Manage", title: "Alerts", path: "/alerts", icon: "bell", key: "a" },
  { group: "Manage", title: "Onboarding", path: "/onboarding", icon: "plus", key: "o" },
  { group: "Manage", title: "Reports", path: "/reports", icon: "file", key: "r" },
  { group: "Manage", title: "Admin", path: "/admin", icon: "sliders", access: "staff" },
];
