// The submission that a draft stands for. The server does all the checking that it can.
import type { Field } from "../../api/fields.ts";
import { live } from "../../api/live.ts";
import {
  anyEngineKeys,
  type Draft,
  engineKeysOf,
  hasOnlyAttachments,
  poolOf,
  type Setting,
  unusedKeysOf,
} from "./draft.ts";
import { fieldValue, paramValue, sweptValues } from "./values.ts";

export type Body = Record<string, unknown>;

/** The column in which each file is named when there is no table. */
export const attachedColumn = "file";

function filled(form: Draft, fields: Field[]): Body {
  const unused = unusedKeysOf(form);
  const used = fields.filter(({ key }) => !unused.includes(key));
  return Object.fromEntries(used.map((field) => [field.key, fieldValue(field, form.values[field.key])]));
}

function objectOf(settings: Setting[], read: (name: string, text: string) => unknown) {
  const given = settings.filter(({ name, value }) => name.trim() && value !== "");
  return Object.fromEntries(given.map(({ name, value }) => [name.trim(), read(name.trim(), value)]));
}

/** An object has room for a name only once, so the server would never learn of these. */
export function repeatedNames(settings: Setting[]): string[] {
  const names = settings.flatMap(({ name }) => name.trim() || []);
  return [...new Set(names.filter((name, index) => names.indexOf(name) !== index))];
}

/** What decides how the prompts are read. */
export function readingOf(form: Draft, fields: Field[]): Body {
  const sweep = objectOf(form.sweep, sweptValues);
  const reading = filled(
    form,
    fields.filter(({ key, isReading }) => isReading || key === "seed"),
  );
  if (Object.keys(sweep).length > 0) reading.sweep = sweep;
  if (hasOnlyAttachments(form)) reading.attach = [attachedColumn];
  if (form.source !== "again") return reading;
  // The prompts have been made with that template already.
  if (reading.template === form.original?.values.template) return { ...reading, template: undefined };
  return { ...reading, attach: reading.template && form.original?.attach };
}

export function submissionOf(form: Draft, fields: Field[], upload?: string): Body {
  const ofEngine = engineKeysOf(form, poolOf(form, live.get().pool));
  const inUse = fields.filter(({ key }) => ofEngine.includes(key) || !anyEngineKeys.includes(key));
  const [command, url] = ["notify.command", "notify.url"].map((key) => form.values[key]?.trim() || undefined);
  return {
    ...filled(form, inUse),
    ...readingOf(form, fields),
    upload,
    params: objectOf(form.params, paramValue),
    notify: (command ?? url) && { command, url },
  };
}
