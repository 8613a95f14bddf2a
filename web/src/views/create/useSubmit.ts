import { useMutation } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { submitCampaign } from "../../api/campaigns.ts";
import type { Field } from "../../api/fields.ts";
import { randomKey } from "../../api/session.ts";
import { toast } from "../../parts/Toasts.tsx";
import { clearDraft, draft, submissionOf } from "./draft.ts";
import { errorInFormWords, inFormWords } from "./labels.ts";

/** Submits the draft. The reply may wait for a download, so the user may be in another view when it comes. */
export function useSubmit(fields: Field[]) {
  const isInSight = useRef(false);
  useEffect(() => {
    isInSight.current = true;
    return () => {
      isInSight.current = false;
    };
  }, []);
  // The same submission keeps its key, so that trying again after a lost reply makes no second campaign.
  const last = useRef({ body: "", key: "" });
  const { mutate, error, isPending } = useMutation({
    async mutationFn(upload: string | undefined) {
      const submitted = draft.get();
      const body = submissionOf(submitted, fields, upload);
      if (last.current.body !== JSON.stringify(body)) last.current = { body: JSON.stringify(body), key: randomKey() };
      const campaign = await submitCampaign(body, last.current.key);
      if (draft.get() === submitted) clearDraft();
      for (const notice of campaign.notice_parts ?? []) toast(inFormWords(fields, notice));
      if (isInSight.current) location.hash = `#/campaigns/${campaign.id}`;
    },
    onError(failure) {
      if (!isInSight.current) toast(errorInFormWords(fields, failure).message, true);
    },
  });
  return { start: mutate, error, isPending, key: () => last.current.key };
}
