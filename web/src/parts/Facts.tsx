import type { ReactNode } from "react";
import { plain, unknown } from "../format.ts";

export type Fact = [label: string, value: ReactNode];

export const factsOf = (values: object | null | undefined): Fact[] =>
  Object.entries(values ?? {}).map(([key, value]) => [key, plain(value)]);

/** Labels and values. Those without a value are left out. */
export function Facts({ facts }: { facts: Fact[] }) {
  return (
    <dl className="facts">
      {facts
        .filter(([, value]) => value !== null && value !== undefined)
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

interface Stat {
  label: string;
  value: string;
  note: string;
  /** Then it is left out while its value is unknown. */
  isOptional?: boolean;
}

/** A row of headline figures. */
export function Stats({ stats }: { stats: Stat[] }) {
  return (
    <dl className="stats">
      {stats
        .filter(({ value, isOptional }) => !isOptional || value !== unknown)
        .map(({ label, value, note }) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd className="figure">{value}</dd>
            <dd className="muted small">{note}</dd>
          </div>
        ))}
    </dl>
  );
}
