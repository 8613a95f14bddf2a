// What a result's prompt asked: its text or messages, and its attached files.
import { Download } from "lucide-react";
import { request, saveContent } from "../../api/client.ts";
import { useIsOwner } from "../../api/session.ts";
import type { Result } from "../../api/types.ts";
import { bytes } from "../../format.ts";
import { Action } from "../../parts/Action.tsx";
import { attachmentsIn, Conversation } from "../../parts/Conversation.tsx";
import { Highlighted } from "./Highlighted.tsx";
import { isImage, LazyPicture, Picture } from "./Picture.tsx";

interface Props {
  campaign: string;
  result: Result;
}

/** The server sends an attachment only to its owner. */
function Attachment({ campaign, result, place }: Props & { place: number }) {
  const isOwner = useIsOwner();
  const file = result.attachments?.[place];
  if (!file) return "[picture]";
  const path = `/campaigns/${campaign}/attachments/${file.sha256}`;
  const label = `${file.name} (${bytes(file.size)})`;
  if (!isOwner) return <p className="muted small">Attached: {label}</p>;
  return (
    <div className="attachment stack tight">
      {isImage(file.name) && <Picture path={path} alt={file.name} />}
      <Action
        icon={Download}
        className="chip"
        work={async () => saveContent(await (await request(path)).blob(), file.name)}
      >
        <span className="one-line">{label}</span>
      </Action>
    </div>
  );
}

/** The path of a small copy of the first picture that went with a prompt, if this browser may see it. */
export function useAttachedThumbnail({ campaign, result }: Props) {
  const file = result.attachments?.find(({ name }) => isImage(name));
  const isOwner = useIsOwner();
  return isOwner && file ? { path: `/campaigns/${campaign}/attachments/${file.sha256}?thumbnail=true`, ...file } : null;
}

export function AttachedThumbnail(props: Props) {
  const picture = useAttachedThumbnail(props);
  return (
    picture && (
      <span className="attached">
        <LazyPicture path={picture.path} label={picture.name} />
      </span>
    )
  );
}

export function Messages(props: Props) {
  return (
    <Conversation
      messages={props.result.messages}
      attachment={(place) => <Attachment {...props} place={place} />}
      text={(said) => <Highlighted text={said} />}
    />
  );
}

/** Its messages, ending with its answer, if the model has spoken more than once. */
export function wholeConversation({ messages, text }: Result): Result["messages"] {
  if (!Array.isArray(messages)) return undefined;
  const last = messages.at(-1);
  if (last?.role === "assistant" && last.content === text) return messages;
  const hasHistory = messages.some((message) => message?.role === "assistant");
  return hasHistory && text ? [...messages, { role: "assistant", content: text }] : undefined;
}

/** A whole conversation is shown as the result, so only its prompt is repeated here. */
export function Asked(props: Props) {
  const { prompt, messages, attachments = [] } = props.result;
  const shown = attachmentsIn(messages);
  return (
    <>
      {messages && !wholeConversation(props.result) ? (
        <Messages {...props} />
      ) : (
        <p className="verbatim">
          <Highlighted text={prompt} />
        </p>
      )}
      {[...attachments.keys()].map(
        (place) => shown.includes(place) || <Attachment key={place} {...props} place={place} />,
      )}
    </>
  );
}
