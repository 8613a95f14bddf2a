import { Plus, X } from "lucide-react";
import { type Draft, draft, edit } from "./draft.ts";
import { useForm } from "./form.ts";
import { labelOf } from "./labels.ts";

// Each with an example of a value.
const common: Record<string, Record<string, string>> = {
  Text: { max_tokens: "256", temperature: "0.7", top_p: "0.9", system: "You are a terse assistant." },
  Images: { steps: "30", guidance: "7", width: "1024", height: "1024", negative_prompt: "blurry" },
};
const examples: Record<string, string> = Object.assign({}, ...Object.values(common));

let lastKey = 0;

export function Params() {
  const { params } = draft.useValue();
  const { fields, faults } = useForm();
  const add = (name: string) => edit({ params: [...params, { key: ++lastKey, name, value: "" }] });
  const change = (key: number, changes: Partial<Draft["params"][number]>) =>
    edit({ params: params.map((param) => (param.key === key ? { ...param, ...changes } : param)) });
  // The button that added a row is gone, so the focus goes to the row.
  const focusIfNew = (key: number) => key === lastKey && document.activeElement?.closest(".suggestions") != null;
  return (
    <fieldset className="stack tight">
      <legend>{labelOf(fields, "params")}</legend>
      {params.map(({ key, name, value }) => (
        <div key={key} className="param">
          {/* biome-ignore-start lint/a11y/noAutofocus: it follows a press of the user's. */}
          <input
            aria-label="Name of the parameter"
            placeholder="Name"
            required
            autoFocus={focusIfNew(key) && !name}
            spellCheck={false}
            value={name}
            onChange={(event) => change(key, { name: event.target.value })}
          />
          <input
            aria-label={`Value of ${name}`}
            aria-invalid={faults.includes(name.trim()) || faults.includes("params")}
            placeholder={examples[name] ?? "Value"}
            required
            autoFocus={focusIfNew(key) && name !== ""}
            value={value}
            onChange={(event) => change(key, { value: event.target.value })}
          />
          {/* biome-ignore-end lint/a11y/noAutofocus: as above. */}
          <button
            type="button"
            className="quiet icon"
            aria-label={`Remove ${name}`}
            onClick={() => edit({ params: params.filter((param) => param.key !== key) })}
          >
            <X />
          </button>
        </div>
      ))}
      <div className="suggestions">
        {Object.entries(common).map(([kind, names]) => (
          <div key={kind} className="row">
            <span className="muted small">{kind}</span>
            {Object.keys(names)
              .filter((name) => !params.some((param) => param.name === name))
              .map((name) => (
                <button key={name} type="button" className="chip" aria-label={`Add ${name}`} onClick={() => add(name)}>
                  <Plus /> {name}
                </button>
              ))}
          </div>
        ))}
        <div className="row">
          <span className="muted small">Other</span>
          <button type="button" className="chip" onClick={() => add("")}>
            <Plus /> any parameter
          </button>
        </div>
      </div>
    </fieldset>
  );
}
