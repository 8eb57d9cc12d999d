import { readFileSync } from "node:fs";

import { expect, test } from "@playwright/test";

import { generateSchema, SCHEMA_FILE } from "./support/schema";
import { env } from "./support/server";

test("the committed API types are those of the server's OpenAPI document", async () => {
  const generated = await generateSchema(env("FLEETWATCH_URL"), env("FLEETWATCH_TOKEN"));
  expect(readFileSync(SCHEMA_FILE, "utf8"), "run `npm run api-types`").toBe(generated);
});
