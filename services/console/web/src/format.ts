/** Numbers and times as people read them. A missing value is "-". */

export type Unit =
  "count" | "percent" | "ratio" | "bytes" | "bytes_per_second" | "seconds" | "celsius" | "watts" | "flops";

/** Milliseconds since 1970, or RFC 3339. */
export type Instant = number | string;

// Nothing here uses `Intl`: its first use in a tab takes a tenth of the second that the fleet page has.

export function number(value: number): string {
  const size = Math.abs(value);
  if (size > 0 && size < 0.01) return String(Number(value.toPrecision(2)));
  const rounded = Number(value.toFixed(size >= 100 ? 0 : size >= 10 ? 1 : 2));
  return String(rounded).replace(/\B(?=(\d{3})+$)/g, ",");
}

function scaled(value: number, base: number, units: string[]): string {
  const power = Math.floor(Math.log2(Math.max(1, Math.abs(value))) / Math.log2(base));
  const index = Math.min(power, units.length - 1);
  return `${number(value / base ** index)} ${units[index] ?? ""}`;
}

export function quantity(value: number | null | undefined, unit: Unit = "count"): string {
  if (value == null || !Number.isFinite(value)) return "-";
  switch (unit) {
    case "count":
      return number(value);
    case "percent":
      return `${number(value)}%`;
    case "ratio":
      return `${number(value * 100)}%`;
    case "bytes":
      return scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
    case "bytes_per_second":
      return scaled(value, 1000, ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]);
    case "seconds":
      return duration(value * 1000);
    case "celsius":
      return `${number(value)} °C`;
    case "watts":
      return scaled(value, 1000, ["W", "kW", "MW"]);
    case "flops":
      return scaled(value / 1e12, 1000, ["TFLOPS", "PFLOPS", "EFLOPS"]);
  }
}

/** In its two largest units. */
export function duration(ms: number): string {
  if (ms < 1000) return `${number(ms)} ms`;
  if (ms < 60_000) return `${number(ms / 1000)} s`;
  const [minutes, seconds] = [Math.floor(ms / 60_000), Math.floor(ms / 1000) % 60];
  const hours = Math.floor(minutes / 60);
  if (hours === 0) return seconds ? `${minutes} min ${seconds} s` : `${minutes} min`;
  if (hours < 24) return minutes % 60 ? `${hours} h ${minutes % 60} min` : `${hours} h`;
  return hours % 24 ? `${Math.floor(hours / 24)} d ${hours % 24} h` : `${hours / 24} d`;
}

export const toMs = (time: Instant): number => new Date(time).getTime();

export function ago(time: Instant): string {
  const ms = Date.now() - toMs(time);
  const seconds = Math.round(Math.abs(ms) / 1000);
  // Past a minute, seconds would only tick.
  const span = duration(1000 * (seconds < 60 ? seconds : seconds - (seconds % 60)));
  return Math.abs(ms) < 2000 ? "just now" : ms > 0 ? `${span} ago` : `in ${span}`;
}

/** `2026-01-31 09:00:00`, in the browser's time zone. */
export function dateTime(time: Instant): string {
  const date = new Date(time);
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return local.toJSON().slice(0, 19).replace("T", " ");
}

/** The value of a `datetime-local` input. */
export const inputTime = (time: Instant): string => dateTime(time).replace(" ", "T");

export const clock = (time: Instant): string => dateTime(time).slice(11);

export const plural = (count: number, noun: string): string =>
  `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** For free text, whose names must stay as they are. */
export const capitalize = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** An API word such as `reset_gpu`, as "Reset GPU". */
export function humanize(name: string): string {
  const text = name
    .replaceAll("_", " ")
    .replace(/\b(gpu|dcgm|rma|ecc|aer|mce|oom|nfs|pci|api)(?=s?\b)/g, (short) => short.toUpperCase());
  return capitalize(text);
}

const sortKey = (name: string) => name.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(20, "0"));

/** Orders `node-2` before `node-10`. */
export function byName(a: string, b: string): number {
  const [first, second] = [sortKey(a), sortKey(b)];
  return Number(first > second) - Number(first < second);
}
