import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { post, request } from "../../api/client.ts";
import type { Field } from "../../api/fields.ts";
import { randomKey } from "../../api/session.ts";
import type { Preview } from "../../api/types.ts";
import { withQuery } from "../../route.ts";
import { useSettled } from "../../timing.ts";
import { draft, readingOf } from "./draft.ts";
import { formatKey } from "./labels.ts";

/** Uploads the draft's prompts once typing has paused, and asks how the server reads them. */
export function usePreview(fields: Field[]) {
  const form = draft.useValue();
  const typed = form.isChained ? "" : (form.file ?? (form.pasted.trim() && form.pasted));
  const isGiven = Boolean(form.isChained ? form.values.from?.trim() : typed);
  const source = useSettled(typed, 400);
  const reading = useSettled(JSON.stringify(readingOf(form, fields)), 400);
  const sourceKey = useMemo(() => source && randomKey(), [source]);
  const format = form.values[formatKey] ?? "";
  const once = { staleTime: Number.POSITIVE_INFINITY, gcTime: 0 };

  const upload = useQuery({
    ...once,
    queryKey: ["upload", sourceKey, format],
    enabled: source !== "",
    async queryFn({ signal }): Promise<string> {
      const name = source instanceof File ? source.name : "the pasted text";
      const path = withQuery("/uploads", { name, format });
      return (await (await request(path, { method: "POST", body: source, signal })).json()).id;
    },
  });
  const preview = useQuery({
    ...once,
    queryKey: ["preview", upload.data, reading],
    enabled: "from" in JSON.parse(reading) ? source === "" : upload.data !== undefined,
    queryFn: () => post<Preview>("/previews", { upload: upload.data, ...JSON.parse(reading) }),
    placeholderData: keepPreviousData,
  });

  const error = isGiven ? (upload.error ?? preview.error) : null;
  const isCurrent =
    source === typed &&
    reading === JSON.stringify(readingOf(form, fields)) &&
    preview.isSuccess &&
    !preview.isPlaceholderData;
  return {
    error,
    preview: isGiven && !error ? preview.data : undefined,
    isReading: isGiven && !error && !isCurrent,
    /** Whether what is shown is what would be submitted. */
    isReady: isGiven && isCurrent,
    upload: upload.data,
  };
}
