import { CircleAlert, Info } from "lucide-react";
import { type ReactNode, useMemo } from "react";
import { capitalised } from "../format.ts";
import { readable } from "../terminal.ts";

/** A sentence of the server's, with what it has in backquotes as code. */
export function Sentence({ text }: { text: string }) {
  const pieces = [...capitalised(readable(text)).matchAll(/`([^`]+)`|[^`]+|`/g)];
  return pieces.map((piece) => (piece[1] ? <code key={piece.index}>{piece[1]}</code> : piece[0]));
}

export const firstLine = (text: string) => text.split("\n", 1)[0]?.replace(/:$/, "") ?? "";

/** Output as a terminal would show it, less the colours. It scrolls, starting at its end. */
export function Output({ text, label, fromStart }: { text: string; label: string; fromStart?: boolean }) {
  const shown = useMemo(() => readable(text), [text]);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be within reach of the keyboard.
    <section className={fromStart ? "output" : "output from-end"} aria-label={label} tabIndex={0}>
      <pre>{shown}</pre>
    </section>
  );
}

/** The first line is the message, and any others are what a program printed. */
export function Message({ text, isBad, children }: { text: string; isBad?: boolean; children?: ReactNode }) {
  const rest = text.split("\n").slice(1).join("\n");
  return (
    <div className="message" data-state={isBad ? "failed" : "running"}>
      {isBad ? <CircleAlert /> : <Info />}
      <div className="stack tight">
        <p>
          <Sentence text={firstLine(text)} />
        </p>
        {rest.trim() && <Output text={rest} label="Details" />}
        {children}
      </div>
    </div>
  );
}

export function Problem({ error }: { error: Error | null }) {
  if (!error) return null;
  return (
    <div role="alert">
      <Message text={error.message} isBad />
    </div>
  );
}
