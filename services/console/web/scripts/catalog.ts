/** Copies the server's metric catalog into the console. */

import { writeFileSync } from "node:fs";

import { CATALOG_FILE, generateCatalog } from "../tests/support/catalog";

writeFileSync(CATALOG_FILE, generateCatalog());
