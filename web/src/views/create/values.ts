// From what is typed to the values of a submission, and back.
import type { Field } from "../../api/fields.ts";
import { parseJson } from "../../api/json.ts";

function jsonOrText(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

/** People write .7, 1. and +2, which JSON does not allow. */
function valueIn(text: string): unknown {
  const [, sign, whole, fraction] = /^\s*([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?\s*$/.exec(text) ?? [];
  // 007 is a name, and no number.
  if (sign === undefined || /^0\d/.test(whole ?? "")) return jsonOrText(text);
  return parseJson(`${sign === "-" ? "-" : ""}${whole || 0}${fraction ? `.${fraction}` : ""}`);
}

const textParams = ["system", "negative_prompt", "lora", "vae", "regex", "date", "prompt_name"];

/** As `--set` reads a value. Two quotes are the empty text. */
export function paramValue(name: string, text: string): unknown {
  const value = valueIn(text);
  const isText = textParams.includes(name) || (name === "stop" && !Array.isArray(value));
  return isText && value !== "" ? text : value;
}

export function paramText(name: string, value: unknown): string {
  return typeof value === "string" && value !== "" && paramValue(name, value) === value ? value : JSON.stringify(value);
}

/** As `--sweep` reads them: with commas between them, or as JSON. */
export function sweptValues(name: string, text: string): unknown {
  if (/^\s*[[{]/.test(text) && typeof jsonOrText(text) !== "string") return jsonOrText(text);
  return listIn(text).map((item) => paramValue(name, item));
}

/** Items with commas between them, or as JSON if they have commas of their own. */
function listIn(text: string): string[] {
  const listed = jsonOrText(text);
  if (Array.isArray(listed)) return listed;
  return text.split(",").flatMap((item) => item.trim() || []);
}

/** Splits at spaces, except within quotes, which it removes as a shell does. A quote that is never closed stays. */
function shellWords(text: string): string[] {
  const words = text.match(/(?:'[^']*'|"(?:[^"\\]|\\.)*"|\S)+/g) ?? [];
  return words.map((word) =>
    word.replace(/'([^']*)'|"((?:[^"\\]|\\.)*)"/g, (_, single, double) => single ?? double.replace(/\\(["\\])/g, "$1")),
  );
}

function shellQuoted(word: string): string {
  if (/^[^\s'"]+$/.test(word)) return word;
  return word.includes("'") ? `"${word.replace(/["\\]/g, "\\$&")}"` : `'${word}'`;
}

/** Undefined if nothing has been typed. The white space of a template is a part of it. */
export function fieldValue({ key, kind }: Field, typed = ""): unknown {
  const text = typed.trim();
  if (text === "") return undefined;
  if (key === "template") return typed;
  if (key === "engine_arg") return shellWords(text);
  if (key === "json_schema") return jsonOrText(text);
  if (kind === "texts") return listIn(text);
  return kind === "text" || kind === "other" ? text : valueIn(text);
}

export function fieldText(key: string, value: unknown): string {
  if (typeof value === "string") return value;
  if (value === false) return "";
  if (!Array.isArray(value)) return JSON.stringify(value, null, 2);
  if (key === "engine_arg") return value.map(shellQuoted).join(" ");
  const text = value.join(", ");
  return !text.includes("\n") && JSON.stringify(listIn(text)) === JSON.stringify(value) ? text : JSON.stringify(value);
}
