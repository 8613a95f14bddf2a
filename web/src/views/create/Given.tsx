import { FileText, FolderUp, Images, Upload, X } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { bytes, countOf, sum } from "../../format.ts";
import { attempt } from "../../parts/Toasts.tsx";
import { type ChosenFile, draft, edit } from "./draft.ts";
import { addDropped, addFiles, type Named, removeFiles } from "./files.ts";
import { useForm } from "./form.ts";

/** Files may be dropped anywhere on the page. Returns whether some are being held over it. */
export function useDrop(): boolean {
  const [isOver, setOver] = useState(false);
  useEffect(() => {
    const handle = (event: DragEvent) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      setOver(event.type === "dragover");
      if (event.type === "drop") attempt(addDropped(event.dataTransfer));
    };
    const stop = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const)
      addEventListener(type, handle, { signal: stop.signal });
    return () => stop.abort();
  }, []);
  return isOver;
}

function Row({ files, name, removal }: { files: ChosenFile[]; name: string; removal: string }) {
  return (
    <li className="row unbroken">
      {files[0]?.isAttachment ? <Images /> : <FileText />}
      <b>{name}</b>
      <span className="muted grown">{bytes(sum(files.map(({ size }) => size)))}</span>
      <button type="button" className="quiet icon" aria-label={removal} onClick={() => removeFiles(files)}>
        <X />
      </button>
    </li>
  );
}

const mostRows = 6;

function Chosen({ files }: { files: ChosenFile[] }) {
  const tables = files.filter((file) => !file.isAttachment);
  const attached = files.filter((file) => file.isAttachment);
  const shown = tables.slice(0, tables.length > mostRows ? mostRows - 1 : mostRows);
  const rest = tables.slice(shown.length);
  return (
    <ul aria-label="Chosen files">
      {shown.map((file) => (
        <Row
          key={file.key}
          files={[file]}
          name={file.name}
          removal={`Remove ${tables.length > 1 ? file.name : "the file"}`}
        />
      ))}
      {rest.length > 0 && <Row files={rest} name={`${rest.length} more`} removal="Remove the rest" />}
      {attached.length > 0 && (
        <Row
          files={attached}
          name={`${countOf(attached.length, "file")} to attach`}
          removal="Remove what is attached"
        />
      )}
    </ul>
  );
}

async function takePicked(picker: HTMLInputElement): Promise<void> {
  const picked = [...(picker.files ?? [])].map((file): Named => [file.webkitRelativePath || file.name, file]);
  // Or choosing the same file again, once it has been edited, would be no change.
  picker.value = "";
  addFiles(picked, picker.webkitdirectory ? picked[0]?.[0].split("/")[0] : "");
}

/** Prompts that are pasted, or files of prompts and files to attach. */
export function Given({ isOver }: { isOver: boolean }) {
  const { files, pasted } = draft.useValue();
  const picker = useRef<HTMLInputElement>(null);
  const isAtFault = useForm().faults.includes("prompts");
  const pick = (webkitdirectory: boolean) =>
    picker.current && Object.assign(picker.current, { webkitdirectory }).click();
  return (
    <div className={["drop", isOver && "over", isAtFault && "at-fault"].filter(Boolean).join(" ")}>
      {files.length > 0 ? (
        <Chosen files={files} />
      ) : (
        <textarea
          aria-label="Prompts"
          aria-invalid={isAtFault}
          placeholder={"Paste prompts here, one on each line.\n\nA lighthouse in a storm\nA cat asleep on a keyboard"}
          rows={8}
          spellCheck={false}
          value={pasted}
          onChange={(event) => edit({ pasted: event.target.value })}
        />
      )}
      <div className="row">
        <button type="button" onClick={() => pick(false)}>
          <Upload /> {files.length > 0 ? "Add files" : "Choose files"}
        </button>
        <button type="button" onClick={() => pick(true)}>
          <FolderUp /> A folder
        </button>
        <span className="muted">or drop them here</span>
        <input ref={picker} type="file" multiple hidden onChange={(event) => attempt(takePicked(event.target))} />
      </div>
    </div>
  );
}
