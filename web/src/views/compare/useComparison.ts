import { progressOf, useLiveCampaigns } from "../../api/campaigns.ts";
import { live } from "../../api/live.ts";
import { usePages, useRefetch } from "../../api/queries.ts";
import type { ComparedRows } from "../../api/types.ts";

export type ComparedRow = ComparedRows["items"][number];

/** The server compares so many prompts of each campaign at once. A million take it a few seconds. */
export const headSize = 2000;

/** Of large campaigns, the comparison of their first prompts stands in until that of all has come. */
export function useComparison(ids: string[], align: string | null, verdict: string | undefined) {
  const path = `/campaigns/${ids[0]}/comparisons/${ids.slice(1).join(",")}/rows`;
  const options = { align, verdict, limit: 20 };
  const head = usePages<ComparedRow>(path, { ...options, first: headSize });
  const summaryOf = ({ pages }: typeof head) => pages.data?.pages[0] as ComparedRows | undefined;
  const isLarge = summaryOf(head)?.complete === false;
  const whole = usePages<ComparedRow>(path, options, isLarge);
  const { pages, items } = isLarge && whole.pages.data && !whole.pages.isPlaceholderData ? whole : head;
  const isProvisional = isLarge && pages === head.pages;

  // The server's verdicts may lag behind a campaign that is at work, so time alone is a reason to ask again.
  const told = useLiveCampaigns();
  const { now } = live.useValue();
  const campaigns = ids.flatMap((id) => told[id] ?? []);
  const version = campaigns.map((each) => (each.state === "active" ? Math.floor(now / 3000) : progressOf(each))).join();
  useRefetch(pages, version, !isProvisional);

  return {
    summary: summaryOf(whole) ?? summaryOf(head),
    // A prompt that the first of another campaign lack may come later in it.
    rows: isProvisional && verdict === "unmatched" ? [] : items,
    isProvisional,
    isSettled: !isProvisional && !pages.isPlaceholderData,
    error: head.pages.error ?? whole.pages.error,
    loadMore: !isProvisional && pages.hasNextPage ? () => pages.isFetchingNextPage || pages.fetchNextPage() : null,
  };
}
