import { ChevronRight } from "lucide-react";
import { useState } from "react";
import { isInTrouble, unfinished } from "../../api/campaigns.ts";
import { type Page, useJson } from "../../api/queries.ts";
import type { Campaign, Failure, Fault, ResultDetail } from "../../api/types.ts";
import { countOf } from "../../format.ts";
import { Facts } from "../../parts/Facts.tsx";
import { JobLog } from "../../parts/JobLog.tsx";
import { Message, Output, Problem } from "../../parts/Message.tsx";
import { NextTry, Waiting } from "./Waiting.tsx";

export const blameOn = (fault: Fault) => `The ${fault}’s fault`;

function Example({ campaign, failure }: { campaign: string; failure: Failure }) {
  const { data, error } = useJson<ResultDetail>(`/campaigns/${campaign}/prompts/${failure.example}`);
  if (!data) return <Problem error={error} />;
  const attempt = data.history.findLast(
    ({ fault, error }) => fault === failure.fault && error?.startsWith(failure.cause),
  );
  return (
    <div className="columns cause-detail">
      <Facts
        facts={[
          [
            "Example",
            <a
              key="example"
              className="clamped"
              href={`#/campaigns/${campaign}?state=all&from=${data.index}&open=${data.index}`}
            >
              #{data.index} {data.prompt.slice(0, 300)}
            </a>,
          ],
          ["Cost", failure.fault === "prompt" ? "An attempt each time" : "None: the prompts were not charged"],
          ["Hosts", failure.hosts.join(", ")],
        ]}
      />
      {attempt && (
        <div className="stack tight">
          {attempt.error?.includes("\n") && <Output text={attempt.error} label="The whole error" />}
          <p className="muted small">
            The end of the log of <a href={`#/jobs/${attempt.job}`}>job {attempt.job}</a>
          </p>
          <JobLog job={attempt.job} bytes={2000} />
        </div>
      )}
    </div>
  );
}

function Cause({ campaign, failure, startsOpen }: { campaign: string; failure: Failure; startsOpen: boolean }) {
  const [isOpen, setOpen] = useState(startsOpen);
  return (
    <details className="cause" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight />
        <span className="cause-text">{failure.cause}</span>
        <span className="badge" data-state={failure.fault === "prompt" ? "failed" : "paused"}>
          {blameOn(failure.fault)}
        </span>
        <span className="muted small">
          {countOf(failure.prompts, "prompt")}, {countOf(failure.attempts, "attempt")}
        </span>
      </summary>
      {isOpen && <Example campaign={campaign} failure={failure} />}
    </details>
  );
}

/** The attempts that gave no result, grouped by cause, and the hosts that are excluded for them. */
export function Causes({ campaign }: { campaign: Campaign }) {
  const [limit, setLimit] = useState(20);
  const { data, error } = useJson<Page<Failure>>(`/campaigns/${campaign.id}/failures?limit=${limit}`, {
    version: campaign.state,
    every: unfinished(campaign) > 0 && 5000,
  });
  return (
    <>
      <Problem error={error} />
      {campaign.state === "blocked" && <Waiting campaign={campaign} />}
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
            <Cause
              key={failure.fault + failure.cause}
              campaign={campaign.id}
              failure={failure}
              startsOpen={place === 0}
            />
          ))}
        </div>
      )}
      {data?.next_cursor && limit < 1000 && (
        <button type="button" className="centred" onClick={() => setLimit(1000)}>
          Show rarer causes
        </button>
      )}
    </>
  );
}
