import { useJson, useText } from "../api/queries.ts";
import { useIsOwner } from "../api/session.ts";
import type { AttemptLog as Excerpt } from "../api/types.ts";
import { Output, Problem } from "./Message.tsx";

const onlyForOwner = <p className="muted">Logs and scripts may hold secrets, so only the server’s owner sees them.</p>;

/** The last `bytes` of a job's log, in whole lines. */
export function JobLog({ job, bytes, follows }: { job: string; bytes: number; follows?: boolean }) {
  const isOwner = useIsOwner();
  const path = isOwner ? `/jobs/${job}/log?offset=-${bytes}` : null;
  const { data, error } = useText(path, { every: follows && 2000, version: follows });
  if (!isOwner) return onlyForOwner;
  if (data === undefined) return <Problem error={error} />;
  const isCut = new Blob([data]).size >= bytes;
  const text = isCut ? `…\n${data.slice(data.trimEnd().indexOf("\n") + 1)}` : data;
  return <Output text={text || "The log is empty."} label={`Log of job ${job}`} />;
}

/** The lines of a job's log from around one attempt. `attempt` is its place in the prompt's history. */
export function AttemptLog({ campaign, index, attempt }: { campaign: string; index: number; attempt: number }) {
  const isOwner = useIsOwner();
  const path = `/campaigns/${campaign}/prompts/${index}/log?attempt=${attempt}`;
  const { data, error } = useJson<Excerpt>(isOwner ? path : null);
  if (!isOwner) return onlyForOwner;
  if (!data) return <Problem error={error} />;
  const job = <a href={`#/jobs/${data.job}`}>job {data.job}</a>;
  if (!data.text)
    return <p className="muted">The log of {job} has nothing about this attempt, or is no longer kept.</p>;
  return (
    <div className="stack tight">
      <p className="muted small">
        {data.exact ? (
          <>The log of {job} around this attempt</>
        ) : (
          <>The end of the log of {job}, which does not mention this attempt</>
        )}
      </p>
      <Output text={data.text} label={`Log of job ${data.job}`} />
    </div>
  );
}
