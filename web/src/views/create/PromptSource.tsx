import { Dices, Undo2 } from "lucide-react";
import type { KeyboardEvent } from "react";
import type { Preview } from "../../api/types.ts";
import { countOf } from "../../format.ts";
import { Card } from "../../parts/Card.tsx";
import { newSeed } from "./again.ts";
import { type Draft, draft, edit, hasOnlyAttachments, type Original, setValue, unusedKeysOf } from "./draft.ts";
import { Choice, Field, FurtherFields, LongField, Section } from "./Field.tsx";
import { Given, useDrop } from "./Given.tsx";
import { formatKey } from "./labels.ts";
import { SettingRows } from "./SettingRows.tsx";
import type { Upload } from "./usePreview.ts";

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

// Every result has these, and the server reads none until it is told what to make of them.
const resultColumns = ["text", "prompt"];

const varyingKeys = ["sample", "limit", "repeat"];

function OriginalPrompts({ original: { id, starred, values }, upload }: { original: Original; upload?: Upload }) {
  const { seed = "" } = draft.useValue().values;
  const isSame = Number(seed) === Number(values.seed ?? 0);
  const noun = starred ? "starred prompt" : "prompt";
  const { count, left_out = 0, own_params = [] } = upload ?? {};
  return (
    <div className="stack tight">
      <div className="row spread">
        <p>
          The {count === undefined ? `${noun}s` : countOf(count, noun)} of <a href={`#/campaigns/${id}`}>{id}</a>, with{" "}
          {isSame ? "the same seeds" : "new seeds"}.
        </p>
        <button type="button" onClick={() => setValue("seed", isSame ? newSeed() : (values.seed ?? ""))}>
          {isSame ? <Dices /> : <Undo2 />} {isSame ? "New seeds" : "Same seeds"}
        </button>
      </div>
      {own_params.length > 0 && (
        <p className="muted small">
          They have their own {own_params.join(", ")}, which a parameter does not change. A sweep replaces it.
        </p>
      )}
      {left_out > 0 && (
        <p className="muted small">Left out: {countOf(left_out, "prompt")}, refused or still without a text.</p>
      )}
    </div>
  );
}

function ColumnChoice({ name, columns, none }: { name: string; columns: string[]; none: string }) {
  return <Choice name={name} options={[["", none], ...columns.map((column): [string, string] => [column, column])]} />;
}

function placeholderOf(form: Draft): string {
  if (hasOnlyAttachments(form)) return "What to ask about each, such as: Describe this picture.";
  return { given: "A photo of {animal}", from: "Is this correct? {text}", again: "Answer briefly: {prompt}" }[
    form.source
  ];
}

function Template({ columns }: { columns: string[] }) {
  const form = draft.useValue();
  const insert = (column: string) => {
    const area = document.getElementById("template") as HTMLTextAreaElement;
    area.setRangeText(`{${column}}`, area.selectionStart, area.selectionEnd, "end");
    area.focus();
    // The two exclude each other.
    edit({ values: { ...form.values, template: area.value, column: "" } });
  };
  return (
    <div className="stack tight">
      <LongField name="template" id="template" rows={2} placeholder={placeholderOf(form)} />
      {columns.length > 0 && (
        <div className="suggestions">
          <div className="row">
            <span className="muted small">Insert</span>
            {columns.slice(0, 40).map((column) => (
              <button key={column} type="button" className="chip" onClick={() => insert(column)}>
                {`{${column}}`}
              </button>
            ))}
          </div>
        </div>
      )}
    </div>
  );
}

// Who presses Enter here wants to see the preview, and not yet to run anything.
function ignoreEnter(event: KeyboardEvent): void {
  if (event.key === "Enter" && event.target instanceof HTMLInputElement) event.preventDefault();
}

export function PromptSource({
  preview,
  upload,
  columns: found,
}: {
  preview?: Preview;
  upload?: Upload;
  columns: string[];
}) {
  const form = draft.useValue();
  const { source, original, files, values } = form;
  const isOver = useDrop();
  const unused = unusedKeysOf(form);
  const columns = source === "from" ? [...new Set([...resultColumns, ...found])] : found;
  const offersColumn = !unused.includes("column") && (columns.length > 0 || Boolean(values.column));
  const offersAttach = !unused.includes("attach") && source === "given" && files.some((file) => file.isAttachment);
  const detected = !values.column && preview?.reading.prompt_column;
  const props = {
    sheet: { placeholder: "The first" },
    attach: { list: "columns", placeholder: "image" },
    turns: { list: "columns" },
    encoding: { placeholder: preview?.reading.encoding ?? "utf-8" },
    delimiter: { placeholder: "One character, or tab" },
    quoting: { placeholder: "Find out" },
    header_line: { placeholder: "Found out" },
    keep: { list: "columns", placeholder: "id, seed" },
  };
  const elsewhere = ["upload", "from", "template", ...varyingKeys];
  if (offersColumn) elsewhere.push("column");
  if (offersAttach) elsewhere.push("attach");
  const choose = (kind: Draft["source"], label: string) => (
    <button type="button" aria-pressed={source === kind} onClick={() => edit({ source: kind })}>
      {label}
    </button>
  );
  return (
    <div onKeyDownCapture={ignoreEnter}>
      <Card title="Prompts" aside="Text, CSV, Excel, JSON, Parquet, Arrow, pictures or a recipe">
        <div className="segments wrapped">
          {original && choose("again", `Those of ${original.id}`)}
          {choose("given", "Text or files")}
          {choose("from", "A campaign’s results")}
        </div>
        {source === "again" && original && <OriginalPrompts original={original} upload={upload} />}
        {source === "from" && <Field name="from" list="campaigns" placeholder="Its id, such as c3" required />}
        {source === "given" && <Given isOver={isOver} />}
        {(offersColumn || offersAttach) && (
          <div className="fields">
            {offersColumn && (
              <ColumnChoice name="column" columns={columns} none={detected ? `${detected} (found)` : "None chosen"} />
            )}
            {offersAttach && <ColumnChoice name="attach" columns={columns} none="None chosen" />}
          </div>
        )}
        <Template columns={columns} />
        <FurtherFields
          title="How to read them"
          isReading
          except={elsewhere}
          props={props}
          ownKeys={unused.includes(formatKey) ? [] : [formatKey]}
        >
          {!unused.includes(formatKey) && <Choice name={formatKey} options={formats} />}
        </FurtherFields>
        <Section title="Sample, repeat or sweep" keys={[...varyingKeys, "sweep"]}>
          <div className="fields narrow">
            <Field name="sample" placeholder="All" />
            <Field name="limit" placeholder="All" />
            <Field name="repeat" placeholder="1" />
          </div>
          <SettingRows list="sweep" />
        </Section>
        <datalist id="columns">
          {columns.map((name) => (
            <option key={name} value={name} />
          ))}
        </datalist>
      </Card>
    </div>
  );
}
