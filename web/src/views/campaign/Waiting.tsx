import { whyWaiting } from "../../api/campaigns.ts";
import { live } from "../../api/live.ts";
import type { Campaign } from "../../api/types.ts";
import { duration, secondsBetween } from "../../format.ts";
import { Message } from "../../parts/Message.tsx";

export function NextTry({ at }: { at: string | null }) {
  const { now } = live.useValue();
  if (at === null) return null;
  const seconds = Math.round(-secondsBetween(at, now));
  return <p className="muted small">It is tried again {seconds > 0 ? `in ${duration(seconds)}` : "now"}.</p>;
}

/** Why the campaign is not getting on, if it is not. */
export function Waiting({ campaign }: { campaign: Campaign }) {
  const why = whyWaiting(campaign);
  if (!why) return null;
  return (
    <Message text={why} isBad={campaign.state === "blocked"}>
      <NextTry at={campaign.next_try_at} />
    </Message>
  );
}
