import { useMutation } from "@tanstack/react-query";
import { ChevronLeft, ChevronRight, Download, X } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { progressOf } from "../../api/campaigns.ts";
import { saveContent } from "../../api/client.ts";
import { download } from "../../api/downloads.ts";
import { link } from "../../api/live.ts";
import { useJson } from "../../api/queries.ts";
import type { Campaign, ResultDetail } from "../../api/types.ts";
import { duration, plain, secondsBetween, time } from "../../format.ts";
import { Badge } from "../../parts/Badge.tsx";
import { Dialog } from "../../parts/Dialog.tsx";
import { Facts, factsOf } from "../../parts/Facts.tsx";
import { FlagBadges } from "../../parts/Flags.tsx";
import { Message, Problem } from "../../parts/Message.tsx";
import { readable } from "../../terminal.ts";
import { blameOn } from "../campaign/Causes.tsx";
import { Away } from "../Shell.tsx";
import { Asked, Messages, wholeConversation } from "./Asked.tsx";
import { Extras, hasExtras, Reasoning } from "./Extras.tsx";
import { Highlighted } from "./Highlighted.tsx";
import { filePath, isImage, Picture } from "./Picture.tsx";
import { Star } from "./Star.tsx";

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
      {attempt.error && (
        <span className="bad small verbatim">
          <Highlighted text={readable(attempt.error)} />
        </span>
      )}
    </li>
  );
}

function Stage({ campaign, result }: { campaign: string; result: ResultDetail }) {
  const images = result.files.filter(isImage);
  const conversation = wholeConversation(result);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be within reach of the keyboard.
    <section className={images.length > 0 ? "stage with-images" : "stage"} aria-label="Result" tabIndex={0}>
      {images.map((name) => (
        <Picture key={name} path={filePath(campaign, name)} alt={result.prompt.slice(0, 300)} />
      ))}
      <Reasoning key={`reasoning ${result.index}`} result={result} />
      {conversation ? (
        <Messages campaign={campaign} result={{ ...result, messages: conversation }} />
      ) : (
        result.text && (
          <p className="verbatim">
            <Highlighted text={result.text} />
          </p>
        )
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
  /** For a view that has several. */
  namesCampaign?: boolean;
  /** Each goes to that neighbour, and is absent if there is none. */
  previous?: () => unknown;
  next?: () => unknown;
  onLoaded?: (result: ResultDetail) => void;
  onClose: () => void;
}

export function Viewer({ campaign, index, namesCampaign, previous, next, onLoaded, onClose }: Props) {
  const path = `/campaigns/${campaign.id}/prompts/${index}`;
  // A prompt may change with any progress of its campaign, until it is done. Then only the loss of a file changes it.
  const [settled, setSettled] = useState<string | null>(null);
  const { data, error } = useJson<ResultDetail>(path, {
    version: settled === path ? campaign.lost_results.count : progressOf(campaign),
  });
  if (data && (data.state === "done") !== (settled === path)) setSettled(data.state === "done" ? path : null);
  // biome-ignore lint/correctness/useExhaustiveDependencies: it tells of each new result once.
  useEffect(() => void (data && onLoaded?.(data)), [data]);

  const header = useRef<HTMLElement>(null);
  useEffect(() => {
    const star = () => header.current?.querySelector<HTMLElement>("button.star")?.click();
    const actions: Record<string, Props["next"]> = { ArrowLeft: previous, ArrowRight: next, s: star, S: star };
    const act = ({ key, altKey, ctrlKey, metaKey }: KeyboardEvent) => {
      if (!altKey && !ctrlKey && !metaKey) actions[key]?.();
    };
    addEventListener("keydown", act);
    return () => removeEventListener("keydown", act);
  }, [previous, next]);
  const isAway = link.useValue().state === "away";
  return (
    <Dialog className="viewer" aria-label={`Prompt ${index}`} onClose={onClose}>
      <header ref={header}>
        <div className="row unbroken">
          <h2>
            {namesCampaign && `${campaign.id} `}#{index}
          </h2>
          <div className="row grown">
            {data && <Badge state={data.state} />}
            {data && <FlagBadges flags={data.flags} />}
            {data?.id != null && <span className="muted one-line">{plain(data.id)}</span>}
          </div>
          <button type="button" className="icon" aria-label="Previous" aria-disabled={!previous} onClick={previous}>
            <ChevronLeft />
          </button>
          <button type="button" className="icon" aria-label="Next" aria-disabled={!next} onClick={next}>
            <ChevronRight />
          </button>
          <Star campaign={campaign.id} index={index} shortcut="S" />
          <button type="button" className="quiet icon" aria-label="Close" onClick={onClose}>
            <X />
          </button>
        </div>
        {/* The page's own notice lies under the viewer. */}
        {isAway && <Away />}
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
