import { Trash2 } from "lucide-react";
import { useState } from "react";
import { useSubmissionFields } from "../api/fields.ts";
import { live } from "../api/live.ts";
import { useIsOwner } from "../api/session.ts";
import { withdraw } from "../api/submissions.ts";
import type { Message as Parts, StoredSubmission } from "../api/types.ts";
import { ago, bytes, percent } from "../format.ts";
import { Badge } from "../parts/Badge.tsx";
import { Bar } from "../parts/Bar.tsx";
import { Confirm } from "../parts/Dialog.tsx";
import { Message, Sentence } from "../parts/Message.tsx";
import { attempt } from "../parts/Toasts.tsx";
import { inFormWords } from "./create/labels.ts";

export function Download({ submission }: { submission: StoredSubmission }) {
  const { state, bytes_done, bytes_total, waiting } = submission;
  if (state === "waiting")
    return <p className="muted small">The download goes on when the server takes up its unfinished work.</p>;
  const left = bytes_total - bytes_done;
  const shares = [
    { state: "done", amount: bytes_done, text: bytes(bytes_done) },
    { state: "pending", amount: left, text: bytes(left) },
  ];
  return (
    <div className="stack tight">
      <div className="row spread small">
        <span>
          <b>{bytes(bytes_done)}</b> <span className="muted">of {bytes(bytes_total)} downloaded</span>
        </span>
        <b>{percent(bytes_done, bytes_total)}</b>
      </div>
      <Bar shares={shares} />
      {waiting && (
        <p className="muted small">
          <Sentence text={waiting} />
        </p>
      )}
    </div>
  );
}

function Failure({ parts }: { parts: Parts }) {
  const { data: fields = [] } = useSubmissionFields();
  return <Message text={inFormWords(fields, parts)} isBad />;
}

export function Withdraw({ submission: { id, name, state } }: { submission: StoredSubmission }) {
  const [isAsking, setAsking] = useState(false);
  if (!useIsOwner()) return null;
  const hasFailed = state === "failed";
  return (
    <div className="row end">
      <button type="button" onClick={() => (hasFailed ? attempt(withdraw(id)) : setAsking(true))}>
        <Trash2 /> {hasFailed ? "Remove" : "Withdraw"}
      </button>
      {isAsking && (
        <Confirm
          title={`Withdraw “${name}”?`}
          action="Withdraw the submission"
          onConfirm={() => attempt(withdraw(id))}
          onClose={() => setAsking(false)}
        >
          It will not become a campaign, and its download stops. What has been downloaded stays in the cache.
        </Confirm>
      )}
    </div>
  );
}

export function Submissions({ submissions }: { submissions: StoredSubmission[] }) {
  const { now } = live.useValue();
  if (submissions.length === 0) return null;
  return (
    <ul className="card list" aria-label="Submissions">
      {submissions.map((submission) => (
        <li key={submission.id} className="campaign-row">
          <div className="stack tight">
            <div className="row unbroken">
              <b className="one-line">{submission.name}</b>
              <Badge state={submission.state} />
            </div>
            <p className="muted small one-line">
              {submission.id} · {ago(submission.created_at, now)} · {submission.model}
            </p>
          </div>
          {submission.error_parts ? <Failure parts={submission.error_parts} /> : <Download submission={submission} />}
          <Withdraw submission={submission} />
        </li>
      ))}
    </ul>
  );
}
