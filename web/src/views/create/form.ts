// What every part of the form knows: the server's fields, and which of them it has refused.
import { createContext, useContext } from "react";
import type { Field } from "../../api/fields.ts";
import { Refusal } from "../../api/http.ts";

/** `faults` are keys of fields and names of parameters. */
export const FormContext = createContext({ fields: [] as Field[], faults: [] as string[] });

export const useForm = () => useContext(FormContext);

/** A refusal that has a line is about the prompts, and its `field` is a key in that line. */
export function faultsIn(...errors: (Error | null)[]): string[] {
  return errors.flatMap((error) => {
    if (!(error instanceof Refusal)) return [];
    return error.problem.line === null ? (error.problem.field ?? []) : "prompts";
  });
}
