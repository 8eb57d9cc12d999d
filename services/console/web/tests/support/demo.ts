/** Starts one `fleetwatch demo` for all tests, unless `FLEETWATCH_URL` names a running one. */

import { launch } from "./launch";

export default async function start() {
  if (process.env.FLEETWATCH_URL) return undefined;
  const demo = await launch(["demo", "--small"], "fleet is live");
  Object.assign(process.env, {
    FLEETWATCH_URL: demo.url,
    FLEETWATCH_TEST_INGEST_URL: demo.ingestUrl,
    FLEETWATCH_TOKEN: demo.token,
    FLEETWATCH_TEST_SIGN_IN_LINK: /http:\S+\/signin\S+/.exec(demo.output)?.[0],
  });
  return demo.stop;
}
