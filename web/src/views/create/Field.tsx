import { type ComponentProps, type ReactNode, useEffect, useRef } from "react";
import { draft, setValue, unusedKeysOf } from "./draft.ts";
import { useForm } from "./form.ts";
import { labelOf } from "./labels.ts";

/** The label of a field, and what any control for it needs. A refusal opens the section that hides the control. */
function useControl<Control extends HTMLElement>(key: string) {
  const { fields, faults } = useForm();
  const ref = useRef<Control>(null);
  const isAtFault = faults.includes(key);
  useEffect(() => {
    if (isAtFault) ref.current?.closest("details")?.setAttribute("open", "");
  }, [isAtFault]);
  const field = fields.find((each) => each.key === key);
  const control = { ref, title: field?.help, "aria-invalid": isAtFault };
  return { field, label: labelOf(fields, key), value: draft.useValue().values[key] ?? "", control };
}

/** `options` are labels by value. */
export function Choice({ name, options }: { name: string; options: [string, string][] }) {
  const { label, value, control } = useControl<HTMLSelectElement>(name);
  // What is in force is shown, even if it is not on offer.
  const all = options.some(([option]) => option === value) ? options : [...options, [value, value]];
  return (
    <label>
      {label}
      <select {...control} value={value} onChange={(event) => setValue(name, event.target.value)}>
        {all.map(([option, text]) => (
          <option key={option} value={option}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

/** For a text of several lines. */
export function LongField({ name, ...props }: { name: string } & ComponentProps<"textarea">) {
  const { label, value, control } = useControl<HTMLTextAreaElement>(name);
  return (
    <label>
      {label}
      <textarea
        {...control}
        value={value}
        onChange={(event) => setValue(name, event.target.value)}
        spellCheck={false}
        {...props}
      />
    </label>
  );
}

const keyboards: Record<string, "numeric" | "decimal"> = { integer: "numeric", number: "decimal" };

/** The control that suits the kind of the field with the key `name`. */
export function Field({ name, ...props }: { name: string } & ComponentProps<"input">) {
  const { field, label, value, control } = useControl<HTMLInputElement>(name);
  if (field?.choices) {
    const choices = field.choices.map((choice): [string, string] => [choice, choice]);
    return <Choice name={name} options={[["", props.placeholder ?? "The default"], ...choices]} />;
  }
  // An <input> would drop the line breaks of a command that came from elsewhere.
  if (value.includes("\n")) return <LongField name={name} required={props.required} />;
  if (field?.kind === "boolean") {
    return (
      <label className="inline">
        <input
          {...control}
          type="checkbox"
          checked={value !== ""}
          onChange={(event) => setValue(name, event.target.checked ? "true" : "")}
        />
        {label}
      </label>
    );
  }
  return (
    <label>
      {label}
      <input
        {...control}
        value={value}
        onChange={(event) => setValue(name, event.target.value)}
        inputMode={field && keyboards[field.kind]}
        spellCheck={false}
        {...props}
      />
    </label>
  );
}

/** A section that opens. While it is closed, it shows those of the fields `keys` that are set. */
export function Section({ title, keys, children }: { title: string; keys: string[]; children: ReactNode }) {
  const { values, sweep } = draft.useValue();
  const { fields } = useForm();
  const textOf = (key: string) => (key === "sweep" ? sweep.map(({ name }) => name).join(", ") : values[key]?.trim());
  const isSwitch = (key: string) => fields.some((field) => field.key === key && field.kind === "boolean");
  return (
    // The browser cannot point at a missing value in a closed section.
    <details className="more" onInvalidCapture={(event) => event.currentTarget.setAttribute("open", "")}>
      <summary>
        <span>{title}</span>
        {keys.filter(textOf).map((key) => (
          <span key={key} className="chip in-force">
            {labelOf(fields, key)}
            {!isSwitch(key) && `: ${textOf(key)}`}
          </span>
        ))}
      </summary>
      <div className="stack">{children}</div>
    </details>
  );
}

interface Further {
  title: string;
  isReading: boolean;
  /** The keys of those that the form has elsewhere. */
  except: string[];
  /** A field needs no entry here. One that has an entry is shown also if its kind is not plain. */
  props: Record<string, ComponentProps<"input">>;
  /** Those that the children have. */
  ownKeys: string[];
  children: ReactNode;
}

/** A section with every plain field that has no place of its own, so a new one needs no edit here. */
export function FurtherFields({ title, isReading, except, props, ownKeys, children }: Further) {
  const hidden = [...except, ...unusedKeysOf(draft.useValue())];
  const shown = useForm()
    .fields.filter((field) => field.isReading === isReading && !hidden.includes(field.key))
    .flatMap(({ key, kind }) => (kind !== "other" || key in props ? key : []));
  if (shown.length + ownKeys.length === 0) return null;
  return (
    <Section title={title} keys={[...shown, ...ownKeys]}>
      <div className="fields">
        {shown.map((key) => (
          <Field key={key} name={key} {...props[key]} />
        ))}
        {children}
      </div>
    </Section>
  );
}
