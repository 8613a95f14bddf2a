import { ChevronRight } from "lucide-react";
import { useState } from "react";
import { isInTrouble, useFailures } from "../../api/campaigns.ts";
import { useJson } from "../../api/queries.ts";
import type { Campaign, Failure, Fault, ResultDetail } from "../../api/types.ts";
import { countOf, number } from "../../format.ts";
import { Facts } from "../../parts/Facts.tsx";
import { AttemptLog } from "../../parts/JobLog.tsx";
import { Message, Output, Problem } from "../../parts/Message.tsx";
import { readable } from "../../terminal.ts";
import { NextTry, Waiting } from "./Waiting.tsx";

export const blameOn = (fault: Fault) => `The ${fault}’s fault`;

export const promptHref = (campaign: string, index: number) =>
  `#/campaigns/${campaign}?state=all&from=${index}&open=${index}`;

export const causeHref = (campaign: string, failure: Failure) => `#/failures/${campaign}/${failure.id}`;

interface Props {
  campaign: Campaign;
  failure: Failure;
}

function outlookOf({ prompts, present, failed }: Failure): string {
  const parts = { failed, "not finished": present - failed, "past it": prompts - present };
  return Object.entries(parts)
    .flatMap(([state, count]) => (count > 0 ? `${number(count)} ${state}` : []))
    .join(", ");
}

function costOf({ refused, fault }: Failure): string | null {
  if (refused) return null;
  return fault === "prompt" ? "An attempt each time" : "None: the prompts were not charged";
}

function Example({ campaign: { id }, failure }: Props) {
  const { example, example_attempt: place } = failure;
  const { data, error } = useJson<ResultDetail>(`/campaigns/${id}/prompts/${example}`, { version: place });
  if (!data) return <Problem error={error} />;
  const whole = place === null ? data.error : data.history[place]?.error;
  return (
    <div className="columns cause-detail">
      <div className="stack tight">
        <Facts
          facts={[
            [
              "Example",
              <a key="example" className="clamped" href={promptHref(id, example)}>
                #{example} {data.prompt.slice(0, 300)}
              </a>,
            ],
            [
              "Prompts",
              <>
                {outlookOf(failure)} · <a href={causeHref(id, failure)}>List {countOf(failure.prompts, "prompt")}</a>
              </>,
            ],
            ["Message", failure.varies ? "Its numbers or quotations differ between prompts" : null],
            ["Cost", costOf(failure)],
            ["Hosts", failure.hosts.join(", ") || null],
          ]}
        />
        {whole?.trim().includes("\n") && <Output text={whole} label="The whole error" />}
      </div>
      {place !== null && <AttemptLog campaign={id} index={example} attempt={place} />}
    </div>
  );
}

function Verdict({ campaign, failure }: Props) {
  const refusal = campaign.from ? "Could not be made" : "Refused at submission";
  const blame = failure.refused ? refusal : blameOn(failure.fault);
  if (failure.present === 0) {
    return (
      <>
        <span className="chip">{blame}</span>
        <span className="badge" data-state="done">
          Overcome
        </span>
      </>
    );
  }
  return (
    <span className="badge" data-state={failure.failed > 0 ? "failed" : "paused"}>
      {blame}
    </span>
  );
}

function Cause({ campaign, failure, isFirst }: Props & { isFirst: boolean }) {
  // The first present cause is open, whichever that comes to be, until the reader chooses.
  const [choice, setChoice] = useState<boolean>();
  const isOpen = choice ?? (isFirst && failure.present > 0);
  return (
    <details
      className={failure.present > 0 ? "cause" : "cause overcome"}
      open={isOpen}
      onToggle={({ currentTarget: { open } }) => open !== isOpen && setChoice(open)}
    >
      <summary>
        <ChevronRight />
        <span className="cause-text">{readable(failure.cause)}</span>
        <Verdict campaign={campaign} failure={failure} />
        <span className="muted small">
          {countOf(failure.prompts, "prompt")}
          {!failure.refused && `, ${countOf(failure.attempts, "attempt")}`}
        </span>
      </summary>
      {isOpen && <Example campaign={campaign} failure={failure} />}
    </details>
  );
}

/** The failed attempts and refused lines, grouped by cause, and the hosts that are excluded for them. */
export function Causes({ campaign }: { campaign: Campaign }) {
  const [limit, setLimit] = useState<number>();
  const { data, error } = useFailures(campaign, limit);
  return (
    <>
      <Problem error={error} />
      {campaign.block_reason !== null && <Waiting campaign={campaign} />}
      {campaign.excluded_hosts.map(({ host, reason, next_try_at }) => (
        <Message key={host} text={`host ${host} is excluded: ${reason}`} isBad>
          <NextTry at={next_try_at} />
        </Message>
      ))}
      {data?.items.length === 0 && !isInTrouble(campaign) && (
        <p className="muted">No attempt at a prompt has failed.</p>
      )}
      {data && data.items.length > 0 && (
        <div className="causes">
          {data.items.map((failure, place) => (
            <Cause key={failure.id} campaign={campaign} failure={failure} isFirst={place === 0} />
          ))}
        </div>
      )}
      {data?.next_cursor && !limit && (
        <button type="button" className="centred" onClick={() => setLimit(1000)}>
          Show more causes
        </button>
      )}
    </>
  );
}
