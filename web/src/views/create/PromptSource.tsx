import { FileText, Upload, X } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import type { Preview } from "../../api/types.ts";
import { bytes } from "../../format.ts";
import { Card } from "../../parts/Card.tsx";
import { draft, edit, takeFile } from "./draft.ts";
import { Choice, Field, FurtherFields } from "./Field.tsx";
import { useForm } from "./form.ts";
import { formatKey } from "./labels.ts";

const formats: [string, string][] = [
  ["", "Find out"],
  ["text", "Text"],
  ["jsonl", "JSON Lines"],
  ["csv", "CSV"],
  ["tsv", "TSV"],
  ["json", "JSON"],
  ["xlsx", "Excel"],
  ["parquet", "Parquet"],
  ["arrow", "Arrow"],
  ["recipe", "Recipe"],
];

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

function TextOrFile({ isOver }: { isOver: boolean }) {
  const { file, pasted } = draft.useValue();
  const picker = useRef<HTMLInputElement>(null);
  const isAtFault = useForm().faults.includes("prompts");
  return (
    <div className={["drop", isOver && "over", isAtFault && "at-fault"].filter(Boolean).join(" ")}>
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
            aria-invalid={isAtFault}
            placeholder={"Paste prompts here, one on each line.\n\nA lighthouse in a storm\nA cat asleep on a keyboard"}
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
  );
}

export function PromptSource({ preview }: { preview?: Preview }) {
  const { isChained } = draft.useValue();
  const isOver = useDrop();
  const props = {
    column: { list: "columns", placeholder: preview?.reading.prompt_column ?? "" },
    sheet: { placeholder: "The first" },
    template: { placeholder: isChained ? "Is this correct? {text}" : "A photo of {animal}" },
    attach: { list: "columns", placeholder: "image" },
    turns: { list: "columns" },
    encoding: { placeholder: preview?.reading.encoding ?? "utf-8" },
    delimiter: { placeholder: "One character, or tab" },
    quoting: { placeholder: "Find out" },
    header_line: { placeholder: "Found out" },
    keep: { placeholder: "id, seed" },
    sample: { placeholder: "All" },
    limit: { placeholder: "All" },
    repeat: { placeholder: "1" },
  };
  return (
    <Card title="Prompts" aside="Text, CSV, Excel, JSON, Parquet, Arrow or a recipe">
      <div className="segments wrapped">
        <button type="button" aria-pressed={!isChained} onClick={() => edit({ isChained: false })}>
          Text or a file
        </button>
        <button type="button" aria-pressed={isChained} onClick={() => edit({ isChained: true })}>
          A campaign’s results
        </button>
      </div>
      {isChained ? (
        <Field name="from" list="campaigns" placeholder="Its id, such as c3" required />
      ) : (
        <TextOrFile isOver={isOver} />
      )}
      <FurtherFields title="How to read them" isReading except={["upload", "from"]} props={props} isOpen={isChained}>
        {!isChained && <Choice name={formatKey} options={formats} />}
      </FurtherFields>
      <datalist id="columns">
        {preview?.reading.columns.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </Card>
  );
}
