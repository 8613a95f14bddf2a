import { Fragment, type ReactNode } from "react";
import { plain } from "../format.ts";

// The API leaves the shapes of messages and their parts open.
type Part = { type?: unknown; text?: unknown; attachment?: unknown } | null;

const partsOf = (message: { content?: unknown } | null): Part[] =>
  Array.isArray(message?.content) ? message.content : [{ text: plain(message?.content ?? message) }];

/** The places, in a prompt's `attachments`, of the pictures that its messages show. */
export const attachmentsIn = (messages: unknown) =>
  Array.isArray(messages) ? messages.flatMap(partsOf).map((part) => part?.attachment) : [];

interface Props {
  messages: unknown;
  /** How many characters of each text to show. */
  most?: number;
  attachment?: (place: number) => ReactNode;
  text?: (said: string) => ReactNode;
}

/** A part that is neither a text nor a picture is shown as JSON. */
export function Conversation({ messages, most, attachment, text = (said) => said }: Props) {
  if (!Array.isArray(messages)) return null;
  const show = (part: Part) => {
    if (typeof part?.attachment === "number") return attachment?.(part.attachment) ?? "[picture]";
    return text(plain(part?.text ?? part).slice(0, most));
  };
  return (
    <ol className="conversation stack tight" aria-label="Conversation">
      {[...messages.entries()].map(([place, message]) => (
        <li key={place} className="verbatim" data-role={plain(message?.role)}>
          <b>{plain(message?.role)}:</b>
          {[...partsOf(message).entries()].map(([order, part]) => (
            <Fragment key={order}> {show(part)}</Fragment>
          ))}
        </li>
      ))}
    </ol>
  );
}
