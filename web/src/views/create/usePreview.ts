import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useMemo, useState } from "react";
import { post } from "../../api/client.ts";
import type { Field } from "../../api/fields.ts";
import { Refusal } from "../../api/http.ts";
import { parseJson } from "../../api/json.ts";
import { randomKey } from "../../api/session.ts";
import type { Preview } from "../../api/types.ts";
import { useSettled } from "../../timing.ts";
import { readingOf } from "./body.ts";
import { type Draft, draft, hasOnlyAttachments } from "./draft.ts";
import { uploadContent, uploadFiles } from "./files.ts";
import { formatKey } from "./labels.ts";

/** The upload of a campaign's prompts tells more than its id. */
export interface Upload {
  id: string;
  count?: number;
  left_out?: number;
  own_params?: string[];
}

const once = { staleTime: Number.POSITIVE_INFINITY, gcTime: 0 };

/** What is to be uploaded: text, files, or a campaign's prompts. It keeps its identity while it is the same. */
function contentOf({ source, original, files, pasted }: Draft) {
  if (source !== "given") return (source === "again" && original) || "";
  return files.length > 0 ? files : pasted.trim() && pasted;
}

function useUpload(content: ReturnType<typeof contentOf>, format: string) {
  const key = useMemo(() => content && randomKey(), [content]);
  const { data, error } = useQuery({
    ...once,
    queryKey: ["upload", key, format],
    enabled: content !== "",
    // Reading a changed file again cannot succeed. It is tried anew when the server is back.
    retry: false,
    async queryFn({ signal }): Promise<Upload> {
      if (typeof content === "string") return { id: await uploadContent("the pasted text", content, signal, format) };
      if (Array.isArray(content)) return { id: await uploadFiles(content, format, signal) };
      return post(`/campaigns/${content.id}/upload`, { starred: content.starred });
    },
  });
  return { data, error };
}

/** They stay known while a template is half typed, for as long as the prompts are the same. */
function useColumns(sourceKey: string, told: string[] | undefined): string[] {
  const [known, setKnown] = useState({ sourceKey, names: [] as string[] });
  const earlier = known.sourceKey === sourceKey ? known.names : [];
  const names = [...new Set([...earlier, ...(told ?? [])])];
  if (names.length > earlier.length) setKnown({ sourceKey, names });
  return names;
}

/** Uploads the draft's prompts once typing has paused, and asks how the server reads them. */
export function usePreview(fields: Field[]) {
  const form = draft.useValue();
  const typed = contentOf(form);
  const lacksQuestion = hasOnlyAttachments(form) && !form.values.template?.trim();
  const isGiven = Boolean(form.source === "from" ? form.values.from?.trim() : typed);
  const content = useSettled(typed, 400);
  const wanted = JSON.stringify(readingOf(form, fields));
  const reading = useSettled(wanted, 400);
  const upload = useUpload(content, form.values[formatKey] ?? "");
  const options = parseJson<Record<string, unknown>>(reading);
  const isSettled = content === typed && reading === wanted;
  const preview = useQuery({
    ...once,
    queryKey: ["preview", upload.data?.id, reading],
    enabled: isSettled && !lacksQuestion && ("from" in options || upload.data !== undefined),
    queryFn: () => post<Preview>("/previews", { upload: upload.data?.id, ...options }),
    placeholderData: keepPreviousData,
  });

  // An error is about what was there before the latest edit, so it goes at once.
  const error = isGiven && content === typed ? (upload.error ?? (isSettled ? preview.error : null)) : null;
  const isReady = isGiven && isSettled && preview.isSuccess && !preview.isPlaceholderData;
  const refused = error instanceof Refusal ? error.problem.columns : undefined;
  const { sheet, encoding, delimiter, quoting, header_line, from } = options;
  const columns = useColumns(
    JSON.stringify([upload.data?.id, sheet, encoding, delimiter, quoting, header_line, from]),
    isReady ? preview.data.reading.columns.map(({ name }) => name) : refused,
  );
  return {
    error,
    preview: isGiven && !error && !lacksQuestion ? preview.data : undefined,
    isReading: isGiven && !error && !isReady && !lacksQuestion,
    /** Whether what is shown is what would be submitted. */
    isReady,
    upload: upload.data,
    columns: isGiven ? columns : [],
  };
}
