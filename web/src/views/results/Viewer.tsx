import { useMutation } from "@tanstack/react-query";
import { ChevronLeft, ChevronRight, Download, X } from "lucide-react";
import { useEffect } from "react";
import { download, saveContent } from "../../api/client.ts";
import { useJson } from "../../api/queries.ts";
import type { Campaign, ResultDetail } from "../../api/types.ts";
import { duration, plain, secondsBetween, time } from "../../format.ts";
import { Badge } from "../../parts/Badge.tsx";
import { Dialog } from "../../parts/Dialog.tsx";
import { Facts, factsOf } from "../../parts/Facts.tsx";
import { FlagBadges } from "../../parts/Flags.tsx";
import { Message, Problem } from "../../parts/Message.tsx";
import { hrefWith, replaceRoute } from "../../route.ts";
import { blameOn } from "../campaign/Causes.tsx";
import { Asked, isWholeConversation, Messages } from "./Asked.tsx";
import { Extras, hasExtras, Reasoning } from "./Extras.tsx";
import { filePath, isImage, Picture } from "./Picture.tsx";

function AttemptItem({ attempt }: { attempt: ResultDetail["history"][number] }) {
  const { started_at: start, ended_at: end } = attempt;
  return (
    <li className="stack tight">
      <div className="row">
        <Badge state={attempt.outcome} />
        <span>
          {duration(start && end ? secondsBetween(start, end) : null)} on {attempt.host}, in{" "}
          <a href={`#/jobs/${attempt.job}`}>job {attempt.job}</a>
        </span>
      </div>
      <span className="muted small">
        {time(end)} {attempt.fault && `· ${blameOn(attempt.fault)}`}
      </span>
      {attempt.error && <span className="bad small verbatim">{attempt.error}</span>}
    </li>
  );
}

function Stage({ campaign, result }: { campaign: string; result: ResultDetail }) {
  const images = result.files.filter(isImage);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be within reach of the keyboard.
    <section className={images.length > 0 ? "stage with-images" : "stage"} aria-label="Result" tabIndex={0}>
      {images.map((name) => (
        <Picture key={name} path={filePath(campaign, name)} alt={result.prompt.slice(0, 300)} />
      ))}
      <Reasoning result={result} />
      {isWholeConversation(result) ? (
        <Messages campaign={campaign} result={result} />
      ) : (
        result.text && <p className="verbatim">{result.text}</p>
      )}
      <Extras key={result.index} result={result} />
      {result.error && <Message text={result.error} isBad />}
      {images.length === 0 && !result.text && !result.error && !hasExtras(result) && (
        <p className="placeholder">
          {result.state === "done" ? "The result has no text and no image." : "There is no result."}
        </p>
      )}
    </section>
  );
}

function About({ campaign, result }: { campaign: Campaign; result: ResultDetail }) {
  const save = useMutation({ mutationFn: (name: string) => download(filePath(campaign.id, name), name) });
  const own = { ...result.params, seed: result.seed };
  const groups = [
    ["Its own parameters", factsOf(own)],
    ["The campaign’s parameters", factsOf(campaign.effective_params).filter(([name]) => !(name in own))],
    ["Made by", factsOf(result.made_by ? { "Engine version": result.made_by } : null)],
    ["Metadata", factsOf(result.meta)],
  ] as const;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be within reach of the keyboard.
    <section className="about stack" aria-label="About the result" tabIndex={0}>
      <h3>Prompt</h3>
      <Asked campaign={campaign.id} result={result} />
      <div className="row">
        {result.files.map((name) => (
          <button key={name} type="button" aria-label={`Download ${name}`} onClick={() => save.mutate(name)}>
            <Download /> <span className="one-line">{name}</span>
          </button>
        ))}
        {result.text && (
          <button type="button" onClick={() => saveContent(result.text ?? "", `${campaign.id}-${result.index}.txt`)}>
            <Download /> Download the text
          </button>
        )}
      </div>
      <Problem error={save.error} />
      {groups.map(
        ([title, facts]) =>
          facts.length > 0 && (
            <div key={title} className="stack tight">
              <h3>{title}</h3>
              <Facts facts={facts} />
            </div>
          ),
      )}
      <h3>Attempts</h3>
      {result.history.length === 0 ? (
        <p className="muted">None has ended.</p>
      ) : (
        <ol className="stack">
          {result.history.map((attempt) => (
            <AttemptItem key={`${attempt.started_at} ${attempt.job}`} attempt={attempt} />
          ))}
        </ol>
      )}
    </section>
  );
}

interface Props {
  campaign: Campaign;
  index: number;
  /** Then it will not change any more. */
  isDone: boolean;
  previous?: number;
  next?: number;
}

const show = (index?: number | null) => index !== undefined && replaceRoute(hrefWith({ open: index }));

export function Viewer({ campaign, index, isDone, previous, next }: Props) {
  const { data, error } = useJson<ResultDetail>(`/campaigns/${campaign.id}/prompts/${index}`, {
    version: campaign.state,
    every: !isDone && campaign.counts.running > 0 && 2000,
  });
  useEffect(() => {
    const move = ({ key, altKey, metaKey }: KeyboardEvent) => {
      if (!altKey && !metaKey) show({ ArrowLeft: previous, ArrowRight: next }[key]);
    };
    addEventListener("keydown", move);
    return () => removeEventListener("keydown", move);
  }, [previous, next]);
  return (
    <Dialog className="viewer" aria-label={`Prompt ${index}`} onClose={() => show(null)}>
      <header className="row unbroken">
        <h2>#{index}</h2>
        {data && <Badge state={data.state} />}
        {data && <FlagBadges flags={data.flags} />}
        <span className="muted one-line grown">{data?.id != null && plain(data.id)}</span>
        <button
          type="button"
          className="icon"
          aria-label="Previous"
          aria-disabled={previous === undefined}
          onClick={() => show(previous)}
        >
          <ChevronLeft />
        </button>
        <button
          type="button"
          className="icon"
          aria-label="Next"
          aria-disabled={next === undefined}
          onClick={() => show(next)}
        >
          <ChevronRight />
        </button>
        <button type="button" className="quiet icon" aria-label="Close" onClick={() => show(null)}>
          <X />
        </button>
      </header>
      {data ? (
        <>
          <Stage campaign={campaign.id} result={data} />
          <About campaign={campaign} result={data} />
        </>
      ) : (
        <div className="stage">
          <Problem error={error} />
        </div>
      )}
    </Dialog>
  );
}
