// The prompts that have failed without a failed attempt.
import { useFailures } from "../../api/campaigns.ts";
import type { Campaign } from "../../api/types.ts";
import { countOf } from "../../format.ts";
import { Message, Output, Sentence } from "../../parts/Message.tsx";
import { causeHref } from "./Causes.tsx";

export function LostFiles({ campaign: { lost_results: lost } }: { campaign: Campaign }) {
  if (lost.count === 0) return null;
  return (
    <Message
      text={`Files of ${countOf(lost.count, "result")} are missing or were altered. Retry computes them again.`}
      isBad
    >
      <Output text={lost.files.join("\n")} label="The first lost files" fromStart />
    </Message>
  );
}

/** What to do about the prompts that no retry runs. */
export function adviceOnRefusals({ refused, from }: Campaign): string {
  return from
    ? `${countOf(refused, "prompt")} could not be made from the results of ${from}. One whose source has failed runs as soon as that has a result, so retry ${from}.`
    : `The server refused ${countOf(refused, "line")} at submission. No retry runs such a line: mend it, and submit it again.`;
}

export function RefusedLines({ campaign }: { campaign: Campaign }) {
  const reasons = useFailures(campaign).data?.items.filter(({ refused }) => refused) ?? [];
  return (
    <Message text={adviceOnRefusals(campaign)} isBad>
      <ul>
        {reasons.slice(0, 3).map((failure) => (
          <li key={failure.id}>
            <a href={causeHref(campaign.id, failure)}>{countOf(failure.prompts, "prompt")}</a>:{" "}
            <Sentence text={failure.cause} />
          </li>
        ))}
      </ul>
    </Message>
  );
}
