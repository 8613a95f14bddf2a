import type { Campaign } from "../../api/types.ts";
import { countOf } from "../../format.ts";
import { Message, Output } from "../../parts/Message.tsx";

/** The prompts that have failed without a failed attempt: their files were lost, or their lines were refused. */
export function FailedPrompts({ campaign: { lost_results: lost, refused } }: { campaign: Campaign }) {
  return (
    <>
      {lost.count > 0 && (
        <Message
          text={`Files of ${countOf(lost.count, "result")} are missing or were altered. Retry computes them again.`}
          isBad
        >
          <Output text={lost.files.join("\n")} label="The first lost files" fromStart />
        </Message>
      )}
      {refused > 0 && (
        <Message
          text={`The server refused ${countOf(refused, "line")} at submission. No retry runs such a line: mend it, and submit it again.`}
          isBad
        />
      )}
    </>
  );
}
