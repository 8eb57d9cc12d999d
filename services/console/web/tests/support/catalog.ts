import { readFileSync } from "node:fs";

export const CATALOG_FILE = "src/panels/catalog.generated.ts";
const SOURCE = "crates/metric-catalog/catalog.json";
const HEADER = `// Written by \`npm run catalog\` from ${SOURCE}. Do not edit.\n\n`;

/** The server's catalog as a module. The console's build has only this folder, so it cannot import the original. */
export const generateCatalog = (): string =>
  `${HEADER}export const CATALOG = ${readFileSync(`../../../${SOURCE}`, "utf8").trim()} as const;\n`;
