// The form of a new campaign, and the submission that it stands for. The server does all the checking.
import { createStore } from "../../store.ts";

/** What holds for one file only. */
export const blankDialect = {
  format: "",
  column: "",
  sheet: "",
  encoding: "",
  delimiter: "",
  quoting: "",
  header_line: "",
  keep: "",
};

const blank = {
  pasted: "",
  file: null as File | null,
  ...blankDialect,
  template: "",
  sample: "",
  limit: "",
  repeat: "",
  engine: "model" as "model" | "command" | "script",
  model: "",
  command: "",
  script: "",
  outputs: "",
  cwd: "",
  params: [] as { key: number; name: string; value: string }[],
  name: "",
  pool: "",
  seed: "",
  chunk_size: "",
  max_attempts: "",
};

export type Draft = typeof blank;
export type TextField = { [Key in keyof Draft]: string extends Draft[Key] ? Key : never }[keyof Draft];

/** It outlives the view, so that a look at another one loses nothing. */
export const draft = createStore(blank);

export const edit = (changes: Partial<Draft>) => draft.set({ ...draft.get(), ...changes });
export const clearDraft = () => draft.set(blank);

function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

const textParams = ["system", "negative_prompt", "lora", "vae"];

// As `--set` reads a value.
function paramValue(name: string, text: string): unknown {
  const value = jsonOrText(text);
  return textParams.includes(name) || (name === "stop" && !Array.isArray(value)) ? text : value;
}

function filled(form: Draft, fields: TextField[], convert: (text: string) => unknown = String) {
  return Object.fromEntries(
    fields.filter((field) => form[field].trim()).map((field) => [field, convert(form[field].trim())]),
  );
}

/** What decides how the prompts are read. */
export function readingOf(form: Draft) {
  return {
    ...filled(form, ["column", "sheet", "template", "encoding", "delimiter", "quoting"]),
    ...filled(form, ["keep"], (names) => names.split(",").map((name) => name.trim())),
    ...filled(form, ["header_line", "sample", "limit", "repeat", "seed"], jsonOrText),
  };
}

export function submissionOf(form: Draft, upload: string) {
  const engineFields: Record<Draft["engine"], TextField[]> = {
    model: ["model"],
    command: ["command", "cwd"],
    script: ["script", "outputs", "cwd"],
  };
  const params = form.params.filter(({ name, value }) => name.trim() && value !== "");
  return {
    upload,
    ...readingOf(form),
    ...filled(form, [...engineFields[form.engine], "name", "pool"]),
    ...filled(form, ["chunk_size", "max_attempts"], jsonOrText),
    params: Object.fromEntries(params.map(({ name, value }) => [name.trim(), paramValue(name.trim(), value)])),
  };
}
