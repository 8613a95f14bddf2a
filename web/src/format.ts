// Figures for people. What is unknown shows as a dash, never as zero.
export type Figure = number | null | undefined;

export const unknown = "–";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const significant = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const dateAndTime = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" });

export const clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

export const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

export function number(value: Figure): string {
  if (value == null) return unknown;
  return (Math.abs(value) >= 100 ? whole : significant).format(value);
}

export const countOf = (count: number, noun: string) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const withUnit = (value: Figure, unit: string) => (value == null ? unknown : `${number(value)} ${unit}`);

function scaled(value: Figure, units: string[]): string {
  if (value == null) return unknown;
  const power = Math.max(0, Math.min(Math.floor(Math.log10(Math.abs(value)) / 3), units.length - 1));
  return `${number(value / 1000 ** power)} ${units[power]}`;
}

export const bytes = (value: Figure) => scaled(value, ["B", "kB", "MB", "GB", "TB"]);

export function energy(joules: Figure): string {
  return joules != null && joules >= 3600 ? scaled(joules / 3600, ["Wh", "kWh", "MWh"]) : withUnit(joules, "J");
}

export function duration(seconds: Figure): string {
  if (seconds == null) return unknown;
  if (seconds < 10) return `${Number(Math.max(seconds, 0).toPrecision(2))}s`;
  const total = Math.round(seconds);
  const two = (value: number) => String(Math.floor(value)).padStart(2, "0");
  if (total < 60) return `${total}s`;
  if (total < 3600) return `${Math.floor(total / 60)}m ${two(total % 60)}s`;
  if (total < 86_400) return `${Math.floor(total / 3600)}h ${two((total % 3600) / 60)}m`;
  return `${Math.floor(total / 86_400)}d ${Math.floor((total % 86_400) / 3600)}h`;
}

export function rate(perSecond: Figure): string {
  if (perSecond == null) return unknown;
  if (perSecond >= 1 || perSecond === 0) return `${number(perSecond)}/s`;
  return perSecond >= 1 / 60 ? `${number(perSecond * 60)}/min` : `${number(perSecond * 3600)}/h`;
}

/** Rounded down, so that 100% means all. */
export const percent = (part: number, all: number) => `${all === 0 ? 0 : Math.floor((100 * part) / all)}%`;

export const time = (text: string | null) => (text === null ? unknown : dateAndTime.format(new Date(text)));

export const secondsBetween = (start: string, end: string | number) => (+new Date(end) - Date.parse(start)) / 1000;

export function ago(text: string, now: number): string {
  const seconds = secondsBetween(text, now);
  return seconds < 60 ? "just now" : `${duration(seconds).split(" ")[0]} ago`;
}

// A text that starts with a name, such as max_tokens, pets.csv, org/model, c3 or a program's, or with a place in a file.
const startsWithName =
  /^(?:[^\s,:]*(?:[_/\d[A-Z]|\.\w)|\S+, (?:line|row|sheet) |(?:promptherd|vllm|sglang|transformers|diffusers|sbatch|qsub)\b)/;

/** A name keeps its case. */
export const capitalised = (text: string) =>
  startsWithName.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1);

export const plain = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));

export const namesOf = (files?: { name?: string }[]) => files?.map(({ name }) => name).join(", ");

/** As in "guidance 9 · steps 20", without the values that are missing. */
export const pairs = (values: object) =>
  Object.entries(values)
    .filter(([, value]) => value != null)
    .map(([name, value]) => `${name} ${plain(value).slice(0, 100)}`)
    .join(" · ");

/** "max_memory_bytes" becomes "Max memory bytes". */
export const words = (key: string) => capitalised(key.replaceAll("_", " "));
