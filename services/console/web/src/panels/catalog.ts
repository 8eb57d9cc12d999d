/** Each exporter's names for a measurement, read from the metric catalog as the server reads them. */

import { CATALOG } from "./catalog.generated";

export type Measurement = keyof typeof CATALOG;
export type UnitOf<M extends Measurement> = (typeof CATALOG)[M]["unit"];

export interface Spelling {
  measurement: Measurement;
  name: string;
  /** Turns a value into the unit of the measurement's entry. */
  scale: number;
  isAmd: boolean;
}

interface Entry {
  unit: string;
  counter?: boolean;
  names?: Record<string, number>;
  amd?: Record<string, number>;
}

/** OpenTelemetry adds it to a counter's name. */
const COUNTER_SUFFIX = "_total";
const AMD_PREFIXES = ["", "amd_"];

/** In the catalog's order, with AMD's last. A name with a wildcard cannot be selected, and is left out. */
export function spellings(measurement: Measurement): Spelling[] {
  const { counter, names = {}, amd = {} }: Entry = CATALOG[measurement];
  const suffixed = (name: string) =>
    counter && !name.endsWith(COUNTER_SUFFIX) ? [name, name + COUNTER_SUFFIX] : [name];
  const expand = (scales: Record<string, number>, isAmd: boolean) =>
    Object.entries(scales)
      .filter(([field]) => !field.endsWith("*"))
      .flatMap(([field, scale]) =>
        (isAmd ? AMD_PREFIXES : [""])
          .flatMap((prefix) => suffixed(prefix + field))
          .map((name) => ({ measurement, name, scale, isAmd })),
      );
  return [...expand(names, false), ...expand(amd, true)];
}

/** Short PromQL for a person to edit: the measurement in its entry's unit, under any of NVIDIA's names. */
export const underAnyName = (measurement: Measurement): string =>
  spellings(measurement)
    .filter(({ isAmd }) => !isAmd)
    .map(({ name, scale }) => (scale === 1 ? name : `${name} * ${scale}`))
    .join(" or ");
