// What every part of the form knows: the server's fields, and which of them it has refused.
import { createContext, useContext } from "react";
import type { Field } from "../../api/fields.ts";
import { Refusal } from "../../api/http.ts";
import type { Message } from "../../api/types.ts";
import { inFormWords } from "./labels.ts";

/** `faults` are keys of fields and names of parameters. */
export const FormContext = createContext({ fields: [] as Field[], faults: [] as string[] });

export const useForm = () => useContext(FormContext);

/** A failure in the form's words, with what is at fault. */
export interface Fault {
  message: string;
  faults: string[];
}

/** Unless the server names the field, it is the first that the message mentions. */
export function faultIn(fields: Field[], parts: Message, field?: string | null): Fault {
  const mentioned = parts.flatMap((part) => (typeof part === "string" ? [] : part.field));
  return { message: inFormWords(fields, parts), faults: field ? [field] : mentioned.slice(0, 1) };
}

/** A refusal that has a line is about the prompts or the choice of their columns, and its `field` is a key in that line. */
export function faultOf(fields: Field[], error: Error): Fault {
  if (!(error instanceof Refusal)) return { message: error.message, faults: [] };
  const { parts, field, line } = error.problem;
  if (line === null) return faultIn(fields, parts, field);
  const fault = faultIn(fields, parts);
  return fault.faults.some((key) => ["column", "template"].includes(key)) ? fault : { ...fault, faults: ["prompts"] };
}
