import { Plus, X } from "lucide-react";
import { type ChangeEvent, useState } from "react";
import { randomKey } from "../../api/session.ts";
import { repeatedNames } from "./body.ts";
import { draft, edit, type Setting } from "./draft.ts";
import { useForm } from "./form.ts";
import { labelOf } from "./labels.ts";

interface Kind {
  noun: string;
  valueLabel: string;
  /** The usual names by group, each with an example of a value. */
  usual: Record<string, Record<string, string>>;
  addLabel: string;
  other: string;
}

const kinds: Record<"params" | "sweep", Kind> = {
  params: {
    noun: "parameter",
    valueLabel: "Value",
    usual: {
      Text: { max_tokens: "256", temperature: "0.7", top_p: "0.9", system: "You are a terse assistant." },
      Images: { steps: "30", guidance: "7", width: "1024", height: "1024", negative_prompt: "blurry" },
    },
    addLabel: "Add",
    other: "any parameter",
  },
  sweep: {
    noun: "swept parameter",
    valueLabel: "Values",
    usual: { Over: { temperature: "0.2, 0.7, 1", guidance: "3, 5, 7", steps: "10, 30", seed: "1, 2, 3" } },
    addLabel: "Sweep over",
    other: "another one",
  },
};

/** The campaign's parameters, or those that are swept: a name and a value on each row. */
export function SettingRows({ list }: { list: keyof typeof kinds }) {
  const rows = draft.useValue()[list];
  const { fields, faults } = useForm();
  const { noun, valueLabel, usual, addLabel, other } = kinds[list];
  const examples: Record<string, string> = Object.assign({}, ...Object.values(usual));
  // The button that added a row is gone, so the focus goes to the row.
  const [newest, setNewest] = useState("");
  const add = (name: string) => {
    const key = randomKey();
    setNewest(key);
    edit({ [list]: [...rows, { key, name, value: "" }] });
  };
  const change = (key: string, changes: Partial<Setting>) =>
    edit({ [list]: rows.map((row) => (row.key === key ? { ...row, ...changes } : row)) });
  const repeated = repeatedNames(rows);
  return (
    <fieldset className="stack tight">
      <legend>{labelOf(fields, list)}</legend>
      {rows.map(({ key, name, value }) => {
        const Value = name === "system" || value.includes("\n") ? "textarea" : "input";
        return (
          <div key={key} className="param">
            {/* biome-ignore-start lint/a11y/noAutofocus: it follows a press of the user's. */}
            <input
              aria-label={`Name of the ${noun}`}
              aria-invalid={repeated.includes(name.trim())}
              placeholder="Name"
              required
              autoFocus={key === newest && !name}
              spellCheck={false}
              value={name}
              onChange={(event) => change(key, { name: event.target.value })}
            />
            {/* biome-ignore-end lint/a11y/noAutofocus: as above. */}
            <Value
              aria-label={`${valueLabel} of ${name}`}
              aria-invalid={faults.includes(name.trim()) || faults.includes(list)}
              placeholder={examples[name] ?? valueLabel}
              required
              autoFocus={key === newest && name !== "" && document.activeElement?.tagName !== "INPUT"}
              value={value}
              onChange={(event: ChangeEvent<HTMLInputElement | HTMLTextAreaElement>) =>
                change(key, { value: event.target.value })
              }
            />
            <button
              type="button"
              className="quiet icon"
              aria-label={`Remove ${name}`}
              onClick={() => edit({ [list]: rows.filter((row) => row.key !== key) })}
            >
              <X />
            </button>
          </div>
        );
      })}
      {repeated.map((name) => (
        <p key={name} className="bad small">
          {name} is given twice. Remove one{list === "params" && ", or use “Sweep” to try several values"}.
        </p>
      ))}
      <div className="suggestions">
        {Object.entries(usual).map(([group, names]) => (
          <div key={group} className="row">
            <span className="muted small">{group}</span>
            {Object.keys(names)
              .filter((name) => !rows.some((row) => row.name === name))
              .map((name) => (
                <button
                  key={name}
                  type="button"
                  className="chip"
                  aria-label={`${addLabel} ${name}`}
                  onClick={() => add(name)}
                >
                  <Plus /> {name}
                </button>
              ))}
          </div>
        ))}
        <div className="row">
          <span className="muted small">Other</span>
          <button type="button" className="chip" onClick={() => add("")}>
            <Plus /> {other}
          </button>
        </div>
      </div>
    </fieldset>
  );
}
