import type { Preview } from "../../api/types.ts";
import { countOf, namesOf, number, pairs } from "../../format.ts";
import { Card } from "../../parts/Card.tsx";
import { Conversation } from "../../parts/Conversation.tsx";
import { Message, Problem } from "../../parts/Message.tsx";
import { filesLeft } from "./files.ts";
import { useForm } from "./form.ts";
import { inFormWords } from "./labels.ts";

export function Refused({ text }: { text?: string }) {
  return <Problem error={text ? new Error(text) : null} />;
}

function FirstPrompt(given: Preview["prompts"][number]) {
  const { prompt, messages, turns = [], attachments, id, seed, params, meta, error_parts } = given;
  const { fields } = useForm();
  return (
    <li>
      {messages ? (
        <Conversation messages={messages} most={200} />
      ) : (
        <p className="clamped verbatim">{prompt.slice(0, 500)}</p>
      )}
      {turns.length > 0 && <p className="clamped">Then: {turns.join(" Then: ").slice(0, 500)}</p>}
      {error_parts && <p className="bad small">It will not run: {inFormWords(fields, error_parts)}</p>}
      <p className="muted small one-line">{pairs({ attached: namesOf(attachments), id, seed, ...params, ...meta })}</p>
    </li>
  );
}

const origins: Record<string, string> = { campaign: "from a campaign’s results", stored: "from a campaign" };

function Reading({ preview: { count, reading, notice_parts, prompts } }: { preview: Preview }) {
  const { fields } = useForm();
  const notices = notice_parts.map((parts) => inFormWords(fields, parts));
  const traits = [
    origins[reading.format] ?? reading.format,
    reading.encoding,
    reading.sheet && `sheet ${reading.sheet}`,
    reading.delimiter && `separated by ${JSON.stringify(reading.delimiter)}`,
  ];
  return (
    <>
      <p className="muted">
        <span className="figure">{countOf(count, "prompt")}</span> {traits.filter(Boolean).join(" · ")}
      </p>
      {reading.columns.length > 0 && (
        <ul className="row" aria-label="Columns">
          {reading.columns.map(({ name, use }) => (
            <li key={name} className="chip">
              <b>{name}</b> → {use}
            </li>
          ))}
        </ul>
      )}
      {notices.map((notice) => (
        <Message key={notice} text={notice} />
      ))}
      <ol className="first-prompts" aria-label="The first prompts">
        {[...prompts.entries()].map(([index, prompt]) => (
          <FirstPrompt key={index} {...prompt} />
        ))}
      </ol>
      {count > prompts.length && <p className="muted small">and {number(count - prompts.length)} more</p>}
    </>
  );
}

export function PreviewCard({ preview, error, isReading }: { preview?: Preview; error?: string; isReading: boolean }) {
  const left = filesLeft.useValue();
  return (
    <Card title="How they were read" aside={left > 0 ? `Uploading ${countOf(left, "file")}…` : isReading && "Reading…"}>
      <Refused text={error} />
      {preview && <Reading preview={preview} />}
      {!preview && !error && <p className="placeholder">The first prompts show here before anything runs.</p>}
    </Card>
  );
}
