/** Imports point one way. Those of types and of lazy pages count too, which lint rules for cycles skip. */

import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { expect, test } from "@playwright/test";
import ts from "typescript";

type Edge = [from: string, to: string];

const imports = readdirSync("src", { recursive: true, encoding: "utf8" })
  .filter((file) => /\.tsx?$/.test(file))
  .flatMap((file) =>
    ts
      .preProcessFile(readFileSync(join("src", file), "utf8"))
      .importedFiles.filter(({ fileName }) => fileName.startsWith("."))
      .map(({ fileName }): Edge => [file.replace(/\.tsx?$/, ""), join(dirname(file), fileName)]),
  );

/** What is left once every edge that starts or ends a chain has been taken away. */
function inCycles(edges: Edge[]): string[] {
  const [sources, targets] = [new Set(edges.map(([from]) => from)), new Set(edges.map(([, to]) => to))];
  const inner = edges.filter(([from, to]) => from !== to && targets.has(from) && sources.has(to));
  return inner.length < edges.length ? inCycles(inner) : [...new Set(inner.map((edge) => edge.join(" → ")))];
}

test("no files import each other in a cycle", () => {
  expect(imports.length).toBeGreaterThan(0);
  expect(inCycles(imports)).toEqual([]);
});

test("no top-level folders import each other in a cycle", () => {
  const folder = (file: string) => file.replace(/\/.*/, "");
  expect(inCycles(imports.map(([from, to]) => [folder(from), folder(to)]))).toEqual([]);
});
