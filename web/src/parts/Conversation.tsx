import { plain } from "../format.ts";

/** A prompt's `messages`, whose shape the API leaves open. A content that is not a text is shown as JSON. */
export function Conversation({ messages, most }: { messages: unknown; most?: number }) {
  if (!Array.isArray(messages)) return null;
  return (
    <ol className="stack tight" aria-label="Conversation">
      {[...messages.entries()].map(([place, message]) => (
        <li key={place} className="verbatim">
          <b>{plain(message?.role)}:</b> {plain(message?.content ?? message).slice(0, most)}
        </li>
      ))}
    </ol>
  );
}
