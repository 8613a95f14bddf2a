// The form of a new campaign, and the submission that it stands for. The server does all the checking.
import type { Field } from "../../api/fields.ts";
import { live } from "../../api/live.ts";
import type { Pool } from "../../api/types.ts";
import { createStore } from "../../store.ts";
import { formatKey } from "./labels.ts";

const serverKeys = ["engine_arg", "concurrency"];
const answerKeys = ["json_schema", "choices"];
const sharedKeys = ["gpus_per_engine", "task", ...answerKeys];

/** The fields that may go with each kind of engine. */
const engineKeys = {
  model: ["model", "engine", ...serverKeys, ...sharedKeys],
  server: ["server", "model", "cwd", "inputs", ...serverKeys, ...sharedKeys],
  command: ["command", "cwd", "inputs", ...sharedKeys],
  script: ["script", "outputs", "cwd", "inputs", ...sharedKeys],
};
export const anyEngineKeys = Object.values(engineKeys).flat();

/** The fields that mean nothing to an engine that runs a model. */
const keysLackedBy: Record<string, string[]> = {
  builtin: [...serverKeys, "gpus_per_engine"],
  transformers: [...serverKeys, ...answerKeys],
  diffusers: [...serverKeys, ...answerKeys],
};

// These hold for one file only.
const dialectKeys = [formatKey, "sheet", "encoding", "delimiter", "quoting", "header_line"];
const columnKeys = ["column", "keep", "attach", "turns", "drop_last_answer"];

const blank = {
  /** Whether the prompts are made from an earlier campaign's results. */
  isChained: false,
  pasted: "",
  file: null as File | null,
  engine: "model" as keyof typeof engineKeys,
  params: [] as { key: number; name: string; value: string }[],
  /** What has been typed, by the field's key. */
  values: {} as Record<string, string>,
};

export type Draft = typeof blank;

/** It outlives the view, so that a look at another one loses nothing. */
export const draft = createStore(blank);

export const edit = (changes: Partial<Draft>) => draft.set({ ...draft.get(), ...changes });
export const setValue = (key: string, text: string) => edit({ values: { ...draft.get().values, [key]: text } });
export const clearDraft = () => draft.set(blank);

export const poolOf = (form: Draft, pools: Record<string, Pool>) =>
  Object.values(pools).find((pool) => (form.values.pool ? pool.name === form.values.pool : pool.default));

/** The engine's fields that apply to the draft. The others are neither shown nor submitted. */
export function engineKeysOf(form: Draft, pool?: Pool): string[] {
  const { engine, task } = form.values;
  const lacked = form.engine === "model" ? keysLackedBy[engine || pool?.engine || "builtin"] : [];
  const isText = !task || task === "generate";
  return engineKeys[form.engine].filter((key) => !lacked?.includes(key) && (isText || !answerKeys.includes(key)));
}

/** The other fields that do not apply to the draft. A browser does not know where a file lies, so `path` never does. */
export function unusedKeysOf({ isChained, values }: Draft): string[] {
  return ["path", ...(isChained ? dialectKeys : ["from"]), ...(values.update?.trim() ? [] : ["keep_results"])];
}

export function takeFile(file: File | null): void {
  const kept = Object.entries(draft.get().values).filter(([key]) => ![...dialectKeys, ...columnKeys].includes(key));
  edit({ file, isChained: false, values: Object.fromEntries(kept) });
}

function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

const textParams = ["system", "negative_prompt", "lora", "vae", "regex"];

// As `--set` reads a value.
function paramValue(name: string, text: string): unknown {
  const value = jsonOrText(text);
  return textParams.includes(name) || (name === "stop" && !Array.isArray(value)) ? text : value;
}

/** Splits at spaces, except within quotes, which it removes as a shell does. A quote that is never closed stays. */
function shellWords(text: string): string[] {
  const words = text.match(/(?:'[^']*'|"(?:[^"\\]|\\.)*"|\S)+/g) ?? [];
  return words.map((word) =>
    word.replace(/'([^']*)'|"((?:[^"\\]|\\.)*)"/g, (_, single, double) => single ?? double.replace(/\\(["\\])/g, "$1")),
  );
}

function fieldValue({ key, kind }: Field, text: string): unknown {
  if (key === "engine_arg") return shellWords(text);
  if (key === "json_schema") return jsonOrText(text);
  // JSON has no .5.
  if (kind === "number" && Number.isFinite(Number(text))) return Number(text);
  if (kind === "texts") return text.split(",").map((item) => item.trim());
  return kind === "text" || kind === "other" ? text : jsonOrText(text);
}

function filled(form: Draft, fields: Field[]) {
  const unused = unusedKeysOf(form);
  return Object.fromEntries(
    fields.flatMap((field) => {
      const text = form.values[field.key]?.trim();
      return text && !unused.includes(field.key) ? [[field.key, fieldValue(field, text)]] : [];
    }),
  );
}

/** What decides how the prompts are read. */
export function readingOf(form: Draft, fields: Field[]) {
  const reading = fields.filter(({ key, isReading }) => isReading || key === "seed");
  return filled(form, reading);
}

export function submissionOf(form: Draft, fields: Field[], upload?: string) {
  const ofEngine = engineKeysOf(form, poolOf(form, live.get().pool));
  const inUse = fields.filter(({ key }) => ofEngine.includes(key) || !anyEngineKeys.includes(key));
  const params = form.params.filter(({ name, value }) => name.trim() && value !== "");
  return {
    upload,
    ...filled(form, inUse),
    params: Object.fromEntries(params.map(({ name, value }) => [name.trim(), paramValue(name.trim(), value)])),
  };
}
