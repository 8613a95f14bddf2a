// What the form calls its fields, and the server's messages in those words.
import type { Field } from "../../api/fields.ts";
import type { Message } from "../../api/types.ts";

/** The format belongs to the upload, so it is no field of a submission. */
export const formatKey = "input_format";

/** A key such as `notify.url` names a part of a field. */
export function labelOf(fields: Field[], key: string): string {
  if (key === formatKey) return "Format";
  const [name, ...parts] = key.split(".");
  return [fields.find((field) => field.key === name)?.label ?? name, ...parts].join(": ");
}

/** Advice to set `quoting` to none reads: set “Quoting” to none. */
export function inFormWords(fields: Field[], message: Message): string {
  const wordsOf = (part: Message[number]) => {
    if (typeof part === "string") return part;
    const { field, value, verb } = part;
    const label = `“${labelOf(fields, field)}”`;
    if (!verb) return value ? `${label} set to ${value}` : label;
    const [set, use] = verb === "Pass" ? ["Set", "Use"] : ["set", "use"];
    return value ? `${set} ${label} to ${value}` : `${use} ${label}`;
  };
  return message.map(wordsOf).join("");
}
