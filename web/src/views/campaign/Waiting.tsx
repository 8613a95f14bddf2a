import { Layers } from "lucide-react";
import { needsBudget, steer, whyWaiting } from "../../api/campaigns.ts";
import { live } from "../../api/live.ts";
import { useIsOwner } from "../../api/session.ts";
import type { Campaign } from "../../api/types.ts";
import { duration, secondsBetween } from "../../format.ts";
import { Action } from "../../parts/Action.tsx";
import { Message } from "../../parts/Message.tsx";
import { NewBudget } from "./NewBudget.tsx";

export function NextTry({ at }: { at: string | null }) {
  const { now } = live.useValue();
  if (at === null) return null;
  const seconds = Math.round(-secondsBetween(at, now));
  return <p className="muted small">It is tried again {seconds > 0 ? `in ${duration(seconds)}` : "now"}.</p>;
}

/** Why the campaign is not getting on, if it is not, and what the owner can do about it. */
export function Waiting({ campaign }: { campaign: Campaign }) {
  const why = whyWaiting(campaign);
  const isOwner = useIsOwner();
  if (!why) return null;
  return (
    <Message text={why} isBad={campaign.state === "blocked"}>
      <NextTry at={campaign.next_try_at} />
      {isOwner && campaign.pause_reason === "engine_changed" && (
        <div className="row">
          <Action icon={Layers} work={() => steer(campaign.id, "resume", { keep_results: true })}>
            Keep the results, and go on with both versions
          </Action>
        </div>
      )}
      {isOwner && needsBudget(campaign) && <NewBudget campaign={campaign} />}
    </Message>
  );
}
