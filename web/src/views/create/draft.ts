// The form of a new campaign, and the submission that it stands for. The server does all the checking.
import type { Field } from "../../api/fields.ts";
import { createStore } from "../../store.ts";
import { formatKey } from "./labels.ts";

/** The fields that go with each kind of engine. */
export const engineKeys = {
  model: ["model"],
  command: ["command", "cwd", "inputs"],
  script: ["script", "outputs", "cwd", "inputs"],
};
export const anyEngineKeys = Object.values(engineKeys).flat();

// These hold for one file only.
const dialectKeys = [formatKey, "column", "sheet", "encoding", "delimiter", "quoting", "header_line", "keep"];

const blank = {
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

export function takeFile(file: File | null): void {
  const kept = Object.entries(draft.get().values).filter(([key]) => !dialectKeys.includes(key));
  edit({ file, values: Object.fromEntries(kept) });
}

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

function fieldValue({ kind }: Field, text: string): unknown {
  if (kind === "texts") return text.split(",").map((item) => item.trim());
  return kind === "text" || kind === "other" ? text : jsonOrText(text);
}

function filled(form: Draft, fields: Field[]) {
  return Object.fromEntries(
    fields.flatMap((field) => {
      const text = form.values[field.key]?.trim();
      return text ? [[field.key, fieldValue(field, text)]] : [];
    }),
  );
}

/** What decides how the prompts are read. */
export function readingOf(form: Draft, fields: Field[]) {
  const reading = fields.filter(({ key, isReading }) => isReading || key === "seed");
  return filled(form, reading);
}

export function submissionOf(form: Draft, fields: Field[], upload: string) {
  const inUse = fields.filter(({ key }) => engineKeys[form.engine].includes(key) || !anyEngineKeys.includes(key));
  const params = form.params.filter(({ name, value }) => name.trim() && value !== "");
  return {
    upload,
    ...filled(form, inUse),
    params: Object.fromEntries(params.map(({ name, value }) => [name.trim(), paramValue(name.trim(), value)])),
  };
}
