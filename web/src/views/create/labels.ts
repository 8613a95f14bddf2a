// What the form calls its fields, and the server's messages in those words.
import { capitalised } from "../../format.ts";

/** By the flag that does the same on the command line. */
export const labels = {
  "input-format": "Format",
  column: "Prompt column",
  sheet: "Sheet",
  template: "Template",
  encoding: "Encoding",
  delimiter: "Delimiter",
  quoting: "Quoting",
  "header-line": "Header line",
  keep: "Columns to keep as data",
  sample: "A random sample of",
  limit: "Only the first",
  repeat: "Runs of each",
  model: "Model",
  command: "Own engine",
  script: "Batch script",
  outputs: "The file that it leaves",
  set: "Parameters",
  pool: "Pool",
  seed: "Seed",
  "chunk-size": "Prompts in a chunk",
};

const flags = Object.keys(labels).join("|");
// Only what follows a flag as its value. The capitals stand for any value.
const values = "(text|csv|json|none|utf-16le|cp1251|messages|id|\\d+)|N|COLUMN";
const advice = new RegExp(`(?<=[ (])([Pp]ass )?--(${flags})(?![\\w=-])(?: (?:${values})\\b)?`, "g");

function reword(_: string, verb: string | undefined, flag: keyof typeof labels, value?: string): string {
  const label = `“${labels[flag]}”`;
  if (!verb) return value ? `${label} set to ${value}` : label;
  const words = value ? `set ${label} to ${value}` : `use ${label}`;
  return verb === "Pass " ? capitalised(words) : words;
}

/** "pass --quoting none" becomes "set “Quoting” to none". Lines after the first are another program's, and stay. */
export const inFormWords = (message: string) => message.replace(/.*/, (line) => line.replace(advice, reword));

export const errorInFormWords = (error: Error | null) => error && new Error(inFormWords(error.message));
