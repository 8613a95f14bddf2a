import { useState } from "react";
import type { Field } from "../../api/fields.ts";
import { type Body, repeatedNames, submissionOf } from "./body.ts";
import { draft } from "./draft.ts";
import { expectAllUnchanged } from "./files.ts";
import { type Fault, faultOf } from "./form.ts";
import { send, sent } from "./sent.ts";

/** `settle` has the last word on the body. A failure is shown until the draft is edited. */
export function useSubmit(fields: Field[], upload: string | undefined, settle: (body: Body) => Promise<Body>) {
  const form = draft.useValue();
  const { all } = sent.useValue();
  const [isChecking, setChecking] = useState(false);
  const [own, setOwn] = useState<{ stamp: string; failure: Fault }>();
  const body = submissionOf(form, fields, upload);
  const current = all.find((each) => each.form.stamp === form.stamp);
  // While one waits for a download, an edited draft may follow it. Each holds one of the browser's six connections.
  const waiting = all.filter((each) => !each.failure);
  const isPending =
    waiting.length >= 3 ||
    waiting.some((each) => each === current || !each.isStored || each.body === JSON.stringify(body));
  const start = async () => {
    setChecking(true);
    setOwn(undefined);
    try {
      const [repeated] = [...repeatedNames(form.params), ...repeatedNames(form.sweep)];
      if (repeated) throw new Error(`“${repeated}” is given twice. Remove one.`);
      if (form.source === "given") await expectAllUnchanged(form.files);
      send(form, await settle(body));
    } catch (error) {
      setOwn({ stamp: form.stamp, failure: faultOf(fields, error as Error) });
    }
    setChecking(false);
  };
  return {
    start,
    isPending: isPending || isChecking,
    failure: own?.stamp === form.stamp ? own.failure : current?.failure,
  };
}
