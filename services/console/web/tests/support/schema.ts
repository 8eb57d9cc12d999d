import generate, { astToString, type OpenAPI3 } from "openapi-typescript";

export const SCHEMA_FILE = "src/api/schema.d.ts";
const HEADER = "// Written by `npm run api-types` from the server's /api/openapi.json. Do not edit.\n\n";

/** The types of a running server's REST API. */
export async function generateSchema(url: string, token: string): Promise<string> {
  const response = await fetch(`${url}/api/openapi.json`, { headers: { Authorization: `Bearer ${token}` } });
  if (!response.ok) throw new Error(`the server answered ${response.status} for its OpenAPI document`);
  // Handlers' names and comments are left out, so that a change to them is no drift.
  const document = JSON.parse(await response.text(), (key, value: unknown) =>
    key === "operationId" ? undefined : value,
  ) as OpenAPI3;
  const paths = Object.entries(document.paths ?? {}).filter(([path]) => path.startsWith("/api/"));
  const types = await generate(
    { ...document, paths: Object.fromEntries(paths) },
    { alphabetize: true, emptyObjectsUnknown: true, defaultNonNullable: false },
  );
  return HEADER + astToString(types, { formatOptions: { removeComments: true } });
}
