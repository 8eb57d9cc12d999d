/** Each exporter's and the agent's names for a measurement, read from the metric catalog as the server reads them. */

import { CATALOG } from "./catalog.generated";

export type Measurement = keyof typeof CATALOG;
export type UnitOf<M extends Measurement> = (typeof CATALOG)[M]["unit"];

export interface Spelling {
  measurement: Measurement;
  name: string;
  /** Turns a value into the unit of the measurement's entry. */
  scale: number;
  /** `exporter` is any but AMD's. */
  sender: "exporter" | "amd" | "agent";
}

interface Entry {
  unit: string;
  counter?: boolean;
  names?: Record<string, number>;
  amd?: Record<string, number>;
  agent?: Record<string, number>;
}

/** OpenTelemetry adds it to a counter's name. */
const COUNTER_SUFFIX = "_total";
const AMD_PREFIXES = ["", "amd_"];

/** In the catalog's order, then AMD's, then the agent's. A name with a wildcard cannot be selected, and is left out. */
export function spellings(measurement: Measurement): Spelling[] {
  const { counter, names = {}, amd = {}, agent = {} }: Entry = CATALOG[measurement];
  const suffixed = (name: string) =>
    counter && !name.endsWith(COUNTER_SUFFIX) ? [name, name + COUNTER_SUFFIX] : [name];
  const expand = (scales: Record<string, number>, sender: Spelling["sender"]) =>
    Object.entries(scales)
      .filter(([field]) => !field.endsWith("*"))
      .flatMap(([field, scale]) =>
        (sender === "amd" ? AMD_PREFIXES : [""])
          .flatMap((prefix) => suffixed(prefix + field))
          .map((name) => ({ measurement, name, scale, sender })),
      );
  return [...expand(names, "exporter"), ...expand(amd, "amd"), ...expand(agent, "agent")];
}

/** Short PromQL for a person to edit: a card's measurement in its entry's unit, from dcgm-exporter or else the agent. */
export function underAnyName(measurement: Measurement): string {
  const from = (wanted: Spelling["sender"]) =>
    spellings(measurement)
      .filter(({ sender }) => sender === wanted)
      .map(({ name, scale }) => (scale === 1 ? name : `${name} * ${scale}`));
  return [from("exporter").join(" or "), ...from("agent")].join(" or on (cluster, UUID) ");
}
