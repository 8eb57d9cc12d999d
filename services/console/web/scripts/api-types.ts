/** Writes the API's types from the OpenAPI document of the built server. */

import { writeFileSync } from "node:fs";

import { launch } from "../tests/support/launch";
import { generateSchema, SCHEMA_FILE } from "../tests/support/schema";

const server = await launch(["serve"], "/signin");
try {
  writeFileSync(SCHEMA_FILE, await generateSchema(server.url, server.token));
} finally {
  await server.stop();
}
