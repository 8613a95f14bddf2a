import { Layers, Play } from "lucide-react";
import { needsBudget, steer, whyWaiting } from "../../api/campaigns.ts";
import { live } from "../../api/live.ts";
import { useIsOwner } from "../../api/session.ts";
import type { Campaign } from "../../api/types.ts";
import { duration, secondsBetween } from "../../format.ts";
import { Action } from "../../parts/Action.tsx";
import { Message } from "../../parts/Message.tsx";
import { NewBudget } from "./NewBudget.tsx";
import { useProceed } from "./useProceed.tsx";

export function NextTry({ at }: { at: string | null }) {
  const { now } = live.useValue();
  if (at === null) return null;
  const seconds = Math.round(-secondsBetween(at, now));
  return <p className="muted small">It is tried again {seconds > 0 ? `in ${duration(seconds)}` : "now"}.</p>;
}

function Unblock({ campaign: { id, pause_reason } }: { campaign: Campaign }) {
  const { proceed, question } = useProceed(id);
  return (
    <div className="row">
      <Action icon={Play} className="primary" work={() => proceed("resume")}>
        Try again now
      </Action>
      {pause_reason === "engine_changed" && (
        <Action icon={Layers} work={() => steer(id, "resume", { keep_results: true })}>
          Keep the results, and go on with both versions
        </Action>
      )}
      {question}
    </div>
  );
}

/** Why the campaign is not getting on, if it is not, and what the owner can do about it. */
export function Waiting({ campaign }: { campaign: Campaign }) {
  const why = whyWaiting(campaign);
  const isOwner = useIsOwner();
  if (!why) return null;
  return (
    <Message text={why} isBad={campaign.block_reason !== null}>
      <NextTry at={campaign.next_try_at} />
      {isOwner && campaign.state === "blocked" && <Unblock campaign={campaign} />}
      {isOwner && needsBudget(campaign) && <NewBudget campaign={campaign} />}
    </Message>
  );
}
