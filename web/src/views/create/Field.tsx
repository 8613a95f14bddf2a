import type { ComponentProps } from "react";
import { draft, edit, type TextField } from "./draft.ts";

export function Field({ field, label, ...props }: { field: TextField; label: string } & ComponentProps<"input">) {
  return (
    <label>
      {label}
      <input
        value={draft.useValue()[field]}
        onChange={(event) => edit({ [field]: event.target.value })}
        spellCheck={false}
        {...props}
      />
    </label>
  );
}

/** `options` are labels by value. */
export function Choice({ field, label, options }: { field: TextField; label: string; options: [string, string][] }) {
  return (
    <label>
      {label}
      <select value={draft.useValue()[field]} onChange={(event) => edit({ [field]: event.target.value })}>
        {options.map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}
