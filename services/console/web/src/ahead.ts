/** Asks for the first page's data. It runs before the other modules, so the server works while they start. */

import { askAhead } from "./api/client";
import { fleetAddresses } from "./pages/fleet/addresses";

askAhead("/api/session");
if (location.pathname === "/") {
  const customer = new URLSearchParams(location.search).get("customer");
  Object.values(fleetAddresses(customer)).forEach(askAhead);
}
