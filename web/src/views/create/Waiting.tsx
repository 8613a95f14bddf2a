import { useSubmissions } from "../../api/submissions.ts";
import { Message } from "../../parts/Message.tsx";
import { Download, Withdraw } from "../Submissions.tsx";
import { draft } from "./draft.ts";
import { forget, goBackTo, nameOf, type Sent, sent } from "./sent.ts";

function OwnDownload({ submission: { key } }: { submission: Sent }) {
  const stored = useSubmissions().find(({ idempotency_key }) => idempotency_key === key);
  if (!stored) return null;
  return (
    <Message text={`the campaign starts once ${stored.model} is downloaded, also if you leave this page.`}>
      <Download submission={stored} />
      <Withdraw submission={stored} />
    </Message>
  );
}

function LateFailure({ submission }: { submission: Sent }) {
  return (
    <div role="alert">
      <Message text={`“${nameOf(submission)}” did not start: ${submission.failure?.message}`} isBad>
        <div className="row">
          <button type="button" onClick={() => goBackTo(submission)}>
            Go back to it
          </button>
          <button type="button" onClick={() => forget(submission.key)}>
            Dismiss
          </button>
        </div>
      </Message>
    </div>
  );
}

/** This tab's submissions that wait for a download, or that failed after their draft had been edited. */
export function Waiting() {
  const { stamp } = draft.useValue();
  return sent.useValue().all.map((each) => {
    if (!each.failure) return each.isStored && <OwnDownload key={each.key} submission={each} />;
    return each.isLate && each.form.stamp !== stamp && <LateFailure key={each.key} submission={each} />;
  });
}
