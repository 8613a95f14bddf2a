// A result in a few lines, for lists and grids.
import type { Result } from "../../api/types.ts";
import { plain } from "../../format.ts";
import { FlagBadges } from "../../parts/Flags.tsx";
import { readable } from "../../terminal.ts";
import { Confidence } from "./Choices.tsx";
import { summaryOf } from "./Extras.tsx";
import { Highlighted, hasHit } from "./Highlighted.tsx";

export const answerOf = (result: Result) =>
  result.text || result.files.join(", ") || summaryOf(result) || readable(result.error ?? "");

function textsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, part]) => (key === "role" || key === "type" ? [] : textsIn(part)));
}

/** Where the search has found a result, if that is not in its prompt or its answer. */
export function hiddenHit(result: Result, search: string): { place: string; text: string } | undefined {
  if (!search || hasHit(result.prompt, search) || hasHit(answerOf(result), search)) return undefined;
  const places = {
    id: [plain(result.id ?? "")],
    reasoning: textsIn(result.reasoning),
    conversation: textsIn(result.messages),
    "tool call": textsIn(result.tool_calls),
  };
  return Object.entries(places)
    .flatMap(([place, texts]) => texts.map((text) => ({ place, text })))
    .find(({ text }) => hasHit(text, search));
}

export function Answer({ result }: { result: Result }) {
  const answer = answerOf(result);
  return (
    <div className="row unbroken answer">
      <FlagBadges flags={result.flags} />
      <span className={result.error ? "clamped bad" : "clamped"}>
        <Highlighted text={answer} most={800} />
      </span>
      <Confidence result={result} />
    </div>
  );
}
