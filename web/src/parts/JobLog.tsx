import { useText } from "../api/queries.ts";
import { useIsOwner } from "../api/session.ts";
import { Output, Problem } from "./Message.tsx";

/** The last `bytes` of a job's log, in whole lines. */
export function JobLog({ job, bytes, follows }: { job: string; bytes: number; follows?: boolean }) {
  const isOwner = useIsOwner();
  const path = isOwner ? `/jobs/${job}/log?offset=-${bytes}` : null;
  const { data, error } = useText(path, { every: follows && 2000, version: follows });
  if (!isOwner)
    return <p className="muted">Logs and scripts may hold secrets, so only the server’s owner sees them.</p>;
  if (data === undefined) return <Problem error={error} />;
  const isCut = new Blob([data]).size >= bytes;
  const text = isCut ? `…\n${data.slice(data.trimEnd().indexOf("\n") + 1)}` : data;
  return <Output text={text || "The log is empty."} label={`Log of job ${job}`} />;
}
