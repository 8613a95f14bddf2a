// The optional keys of a result. A model wrote them, so all of it is shown as text.
import { type ReactNode, useState } from "react";
import type { Result } from "../../api/types.ts";
import { countOf, number, plain } from "../../format.ts";
import { Facts } from "../../parts/Facts.tsx";
import { Meter } from "./Choices.tsx";
import { useSearchText } from "./filter.ts";
import { Highlighted, hasHit } from "./Highlighted.tsx";

const shownNumbers = 8;
const tokensAtOnce = 200;

// The API leaves the shape of a call open. This is OpenAI's.
const functionOf = (call: Record<string, unknown>) => (call.function ?? {}) as { name?: string; arguments?: unknown };

const probability = (value: number) => (value > 0 && value < 1e-5 ? "under 0.001%" : `${number(100 * value)}%`);

/** In quotes and with escapes, since many tokens are only white space. */
const quoted = (token: string) => JSON.stringify(token);

export const hasExtras = ({ json, choices, logprobs, reasoning, tool_calls, embedding }: Result) =>
  [json, choices, logprobs, reasoning, tool_calls, embedding].some((value) => value !== undefined);

/** What a list shows for a result that has no text. */
export function summaryOf({ embedding, tool_calls, reasoning }: Result): string {
  if (embedding) return `An embedding of ${countOf(embedding.length, "number")}`;
  if (tool_calls?.length) return `Calls ${tool_calls.map((call) => functionOf(call).name).join(", ")}`;
  return reasoning ? "Only reasoning, and no answer" : "";
}

function Part({ title, children }: { title: string; children: ReactNode }) {
  return (
    <section className="extra stack tight" aria-label={title}>
      <h3>{title}</h3>
      {children}
    </section>
  );
}

/** Closed at first if there is an answer, which a long thought would push out of sight, unless it was searched for. */
export function Reasoning({ result: { reasoning, text } }: { result: Result }) {
  const search = useSearchText();
  if (!reasoning) return null;
  return (
    <details className="extra more" open={!text || hasHit(reasoning, search)}>
      <summary>Reasoning</summary>
      <p className="verbatim">
        <Highlighted text={reasoning} />
      </p>
    </details>
  );
}

function Logprobs({ tokens }: { tokens: NonNullable<Result["logprobs"]> }) {
  const [shown, setShown] = useState(tokensAtOnce);
  return (
    <Part title="Log-probabilities">
      <table>
        <thead>
          <tr>
            <th>Token</th>
            <th>Log-probability</th>
            <th>Likeliest tokens</th>
          </tr>
        </thead>
        <tbody>
          {[...tokens.slice(0, shown).entries()].map(([place, { token, logprob, top }]) => (
            <tr key={place}>
              <td className="verbatim">{quoted(token)}</td>
              <td>{number(logprob)}</td>
              <td className="verbatim muted">
                {top.map((other) => `${quoted(other.token)} ${number(other.logprob)}`).join(" · ")}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      {shown < tokens.length && (
        <button type="button" onClick={() => setShown(shown + tokensAtOnce)}>
          Show more of the {number(tokens.length)} tokens
        </button>
      )}
    </Part>
  );
}

export function Extras({ result: { json, choices, tool_calls, logprobs, embedding } }: { result: Result }) {
  return (
    <>
      {json !== undefined && (
        <Part title="Parsed JSON">
          <pre className="verbatim">{JSON.stringify(json, null, 2)}</pre>
        </Part>
      )}
      {choices && (
        <Part title="Choices">
          <Facts
            facts={Object.entries(choices)
              .sort(([, one], [, other]) => other - one)
              .map(([name, value]) => [
                name,
                <span key={name} className="confidence">
                  <Meter share={value} />
                  {probability(value)}
                </span>,
              ])}
          />
        </Part>
      )}
      {tool_calls && (
        <Part title="Tool calls">
          {[...tool_calls.map(functionOf).entries()].map(([place, call]) => (
            <pre key={place} className="verbatim">
              <Highlighted text={`${call.name}(${plain(call.arguments ?? "")})`} />
            </pre>
          ))}
        </Part>
      )}
      {logprobs && <Logprobs tokens={logprobs} />}
      {embedding && (
        <Part title="Embedding">
          <p>
            {countOf(embedding.length, "number")}: {embedding.slice(0, shownNumbers).map(number).join(", ")}
            {embedding.length > shownNumbers && ", …"}
          </p>
        </Part>
      )}
    </>
  );
}
