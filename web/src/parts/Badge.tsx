import { capitalised } from "../format.ts";

/** The state of a campaign, a prompt, a pool or a job. */
export function Badge({ state }: { state: string }) {
  return (
    <span className="badge" data-state={state}>
      {state === "ok" ? "OK" : capitalised(state)}
    </span>
  );
}
