import { useMutation } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { progressOf, promptStates } from "../../api/campaigns.ts";
import { get, queries } from "../../api/client.ts";
import { link } from "../../api/live.ts";
import { type Page, usePages } from "../../api/queries.ts";
import type { Campaign, Result } from "../../api/types.ts";
import { flagNames } from "../../parts/Flags.tsx";
import { useRoute, withQuery } from "../../route.ts";
import { pause, useSettled } from "../../timing.ts";
import { fetchThumbnails } from "./Picture.tsx";

export const selections = ["newest", "all", ...promptStates] as const;

// In a larger campaign, a filter costs the server too much to be run at every change.
const mostToScan = 20_000;

// Results may come by the hundred in a second, and people need a moment to look.
const restMilliseconds = 2500;

/** The prompts that the address asks for. Unless `isHeld`, the list follows the campaign. */
export function useResults(campaign: Campaign, isHeld: boolean) {
  const { query } = useRoute();
  const text = useSettled(query.get("text") ?? "", 200);
  const flag = flagNames.find((name) => name === query.get("flag"));
  const selection =
    selections.find((name) => name === query.get("state")) ??
    (text || flag || campaign.counts.done === 0 ? "all" : "newest");
  const state = promptStates.find((name) => name === selection);
  const from = selection === "newest" ? null : query.get("from");
  const path = `/campaigns/${campaign.id}/prompts`;
  const filter = { text, state, flag, cursor: from, order: selection === "newest" ? "newest" : null, limit: 50 };
  const { queryKey, pages, items } = usePages<Result>(path, filter);

  const current = {
    address: withQuery(path, filter),
    version: selection === "newest" ? campaign.counts.done : progressOf(campaign),
  };
  const [listed, setListed] = useState(current);
  if (listed.address !== current.address) setListed(current);
  const isStale = listed.version !== current.version;

  const [news, setNews] = useState<{ listed: typeof current; page: Page<Result> }>();
  const fetchNews = useMutation({
    async mutationFn() {
      const page = await get<Page<Result>>(current.address);
      await fetchThumbnails(campaign.id, page.items.slice(0, document.querySelectorAll(".tile").length));
      setNews({ listed: current, page });
    },
    onSettled: () => pause(restMilliseconds),
  });
  const follows = !isHeld && (campaign.counts.total <= mostToScan || (!text && !state && !flag));
  const isLive = link.useValue().state === "live";
  const [isAsked, setAsked] = useState(false);
  useEffect(() => {
    if (news) {
      setNews(undefined);
      // The reader may have gone on while it was fetched.
      if (news.listed.address !== current.address || !(follows || isAsked)) return;
      queries.cancelQueries({ queryKey });
      queries.setQueryData(queryKey, { pages: [news.page], pageParams: [null] });
      setListed(news.listed);
      setAsked(false);
    } else if ((follows || isAsked) && isStale && isLive && !pages.isFetching && !fetchNews.isPending) {
      fetchNews.mutate();
    }
  });

  return {
    items,
    selection,
    flag,
    from,
    text,
    error: pages.error,
    isComplete: pages.isSuccess && !pages.isPlaceholderData && !pages.hasNextPage,
    loadMore() {
      if (pages.hasNextPage && !pages.isFetching && !pages.isError) pages.fetchNextPage();
    },
    /** Set while the list is behind the campaign, and will not catch up by itself. */
    refresh: isStale && !follows && !isAsked ? () => setAsked(true) : null,
  };
}
