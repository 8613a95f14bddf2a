// What has been entered in the form of a new campaign, and which of its fields apply.
import { randomKey } from "../../api/session.ts";
import type { Pool } from "../../api/types.ts";
import { createKeptStore } from "./kept.ts";
import { formatKey } from "./labels.ts";

const serverKeys = ["engine_arg", "concurrency", "cwd", "inputs"];
const answerKeys = ["json_schema", "choices"];
const sharedKeys = ["gpus_per_engine", "task", ...answerKeys];

/** The fields that may go with each kind of engine. */
const engineKeys = {
  model: ["model", "engine", ...serverKeys, ...sharedKeys],
  server: ["server", "model", ...serverKeys, ...sharedKeys],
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

const dialectKeys = [formatKey, "sheet", "encoding", "delimiter", "quoting", "header_line"];
/** These hold for one table only. */
export const tableKeys = [...dialectKeys, "column", "keep", "attach", "turns", "drop_last_answer"];

export interface Setting {
  key: string;
  name: string;
  value: string;
}

export interface ChosenFile {
  key: string;
  /** With its folders, if a folder was chosen. */
  name: string;
  size: number;
  isAttachment: boolean;
}

/** The campaign that the form was opened from. */
export interface Original {
  id: string;
  starred: boolean;
  /** Its settings, as the form has them. */
  values: Record<string, string>;
  /** The columns whose files its prompts have. */
  attach?: unknown;
}

export const blank = {
  /** It changes with every edit. */
  stamp: "",
  isEdited: false,
  /** Whether the prompts are given here, are made from a campaign's results, or are those of the original. */
  source: "given" as "given" | "from" | "again",
  original: null as Original | null,
  pasted: "",
  files: [] as ChosenFile[],
  engine: "model" as keyof typeof engineKeys,
  params: [] as Setting[],
  sweep: [] as Setting[],
  /** What has been typed, by the field's key. */
  values: {} as Record<string, string>,
};

export type Draft = typeof blank;

export const withoutPasted = (form: Draft) => ({ ...form, pasted: "" });

export const draft = createKeptStore("draft", blank, withoutPasted);

/** The draft that another has replaced. */
export const setAside = createKeptStore<{ form?: Draft }>("draft set aside", {});

export const edit = (changes: Partial<Draft>) =>
  draft.set({ ...draft.get(), ...changes, stamp: randomKey(), isEdited: true });
export const setValue = (key: string, text: string) => edit({ values: { ...draft.get().values, [key]: text } });

export const isBlank = ({ original, pasted, files, params, sweep, values }: Draft) =>
  !original && !pasted && files.length + params.length + sweep.length === 0 && !Object.values(values).some(Boolean);

/** What was there can be brought back, unless it had not been edited. */
export function replaceDraft(form: Draft): void {
  const earlier = draft.get();
  if (earlier.isEdited && !isBlank(earlier)) setAside.set({ form: earlier });
  else if (form === setAside.get().form) setAside.set({});
  draft.set(form);
}

export const hasTable = ({ files }: Draft) => files.some((file) => !file.isAttachment);

/** Then each file becomes a prompt, whose text is the template. */
export const hasOnlyAttachments = (form: Draft) => form.source === "given" && form.files.length > 0 && !hasTable(form);

export function poolOf({ values }: Draft, pools: Record<string, Pool>) {
  const first = values.pool?.split(",")[0];
  return Object.values(pools).find((pool) => (first ? pool.name === first : pool.default));
}

/** The engine's fields that apply to the draft. The others are neither shown nor submitted. */
export function engineKeysOf(form: Draft, pool?: Pool): string[] {
  const { engine, task } = form.values;
  const lacked = form.engine === "model" ? keysLackedBy[engine || pool?.engine || "builtin"] : [];
  const isText = !task || task === "generate";
  return engineKeys[form.engine].filter((key) => !lacked?.includes(key) && (isText || !answerKeys.includes(key)));
}

/** The other fields that do not apply to the draft. A browser does not know where a file lies, so `path` never does. */
export function unusedKeysOf(form: Draft): string[] {
  const ofSource = {
    given: ["from", ...(hasOnlyAttachments(form) ? tableKeys : [])],
    from: dialectKeys,
    again: ["from", ...tableKeys],
  };
  return ["path", ...ofSource[form.source], ...(form.values.update?.trim() ? [] : ["keep_results"])];
}
