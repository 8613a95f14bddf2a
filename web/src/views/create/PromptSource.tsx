import { FileText, Upload, X } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import type { Preview } from "../../api/types.ts";
import { bytes } from "../../format.ts";
import { Card } from "../../parts/Card.tsx";
import { blankDialect, draft, edit } from "./draft.ts";
import { Choice, Field } from "./Field.tsx";
import { labels } from "./labels.ts";

const formats: [string, string][] = [
  ["", "Find out"],
  ["text", "Text"],
  ["jsonl", "JSON Lines"],
  ["csv", "CSV"],
  ["tsv", "TSV"],
  ["json", "JSON"],
  ["xlsx", "Excel"],
  ["recipe", "Recipe"],
];

const quotings: [string, string][] = [
  ["", "Find out"],
  ["csv", "CSV"],
  ["none", "None"],
];

const takeFile = (file: File | null) => edit({ file, ...blankDialect });

/** A file may be dropped anywhere on the page. Returns whether one is being held over it. */
function useDrop(): boolean {
  const [isOver, setOver] = useState(false);
  useEffect(() => {
    const handle = (event: DragEvent) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      setOver(event.type === "dragover");
      if (event.type === "drop") takeFile(event.dataTransfer.files[0] ?? null);
    };
    const stop = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const)
      addEventListener(type, handle, { signal: stop.signal });
    return () => stop.abort();
  }, []);
  return isOver;
}

export function PromptSource({ preview }: { preview?: Preview }) {
  const { file, pasted } = draft.useValue();
  const picker = useRef<HTMLInputElement>(null);
  const isOver = useDrop();
  return (
    <Card title="Prompts" aside="Text, CSV, Excel, JSON or a recipe">
      <div className={isOver ? "drop over" : "drop"}>
        {file ? (
          <div className="row unbroken">
            <FileText />
            <b className="one-line">{file.name}</b>
            <span className="muted grown">{bytes(file.size)}</span>
            <button type="button" className="quiet icon" aria-label="Remove the file" onClick={() => takeFile(null)}>
              <X />
            </button>
          </div>
        ) : (
          <>
            <textarea
              aria-label="Prompts"
              placeholder={
                "Paste prompts here, one on each line.\n\nA lighthouse in a storm\nA cat asleep on a keyboard"
              }
              rows={9}
              spellCheck={false}
              value={pasted}
              onChange={(event) => edit({ pasted: event.target.value })}
            />
            <div className="row">
              <button type="button" onClick={() => picker.current?.click()}>
                <Upload /> Choose a file
              </button>
              <span className="muted">or drop one here</span>
              <input ref={picker} type="file" hidden onChange={(event) => takeFile(event.target.files?.[0] ?? null)} />
            </div>
          </>
        )}
      </div>
      <details className="more">
        <summary>How to read them</summary>
        <div className="fields">
          <Choice field="format" label={labels["input-format"]} options={formats} />
          <Field
            field="column"
            label={labels.column}
            list="columns"
            placeholder={preview?.reading.prompt_column ?? ""}
          />
          <Field field="sheet" label={labels.sheet} placeholder="The first" />
          <Field field="template" label={labels.template} placeholder="A photo of {animal}" />
          <Field field="encoding" label={labels.encoding} placeholder={preview?.reading.encoding ?? "utf-8"} />
          <Field field="delimiter" label={labels.delimiter} placeholder="One character, or tab" />
          <Choice field="quoting" label={labels.quoting} options={quotings} />
          <Field field="header_line" label={labels["header-line"]} inputMode="numeric" placeholder="Found out" />
          <Field field="keep" label={labels.keep} placeholder="id, seed" />
          <Field field="sample" label={labels.sample} inputMode="numeric" placeholder="All" />
          <Field field="limit" label={labels.limit} inputMode="numeric" placeholder="All" />
          <Field field="repeat" label={labels.repeat} inputMode="numeric" placeholder="1" />
        </div>
        <datalist id="columns">
          {preview?.reading.columns?.map(({ name }) => (
            <option key={name} value={name} />
          ))}
        </datalist>
      </details>
    </Card>
  );
}
