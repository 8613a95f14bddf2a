import { type InfiniteData, useMutation } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { progressOf, promptStates } from "../../api/campaigns.ts";
import { get, queries } from "../../api/client.ts";
import { link } from "../../api/live.ts";
import { type Page, usePages } from "../../api/queries.ts";
import type { Campaign, Result } from "../../api/types.ts";
import { useRoute, withQuery } from "../../route.ts";
import { pause } from "../../timing.ts";
import { type Filter, isFiltered, useWholeNumber } from "./filter.ts";
import { fetchThumbnails } from "./Picture.tsx";

export const selections = ["newest", "all", ...promptStates] as const;

// In a larger campaign, a filter costs the server too much to be run at every change.
const mostToScan = 20_000;

// Results may come by the hundred in a second, and people need a moment to look.
const restMilliseconds = 2500;

/** So many prompts in input order, from an index on. */
export interface Stretch {
  from: number;
  size: number;
}

/** The prompts that the address asks for, or those of a stretch. Unless `isHeld`, the list follows the campaign. */
export function useResults(campaign: Campaign, filter: Filter, stretch: Stretch | null, isHeld: boolean) {
  const { query } = useRoute();
  // The first result turns the order around, which must not happen under somebody who is reading.
  const [hasResults, setHasResults] = useState(campaign.counts.done > 0);
  if (!hasResults && !isHeld && campaign.counts.done > 0) setHasResults(true);
  const selection =
    selections.find((name) => name === query.get("state")) ??
    (stretch || isFiltered(filter) || !hasResults ? "all" : "newest");
  const order = selection === "newest" ? "newest" : null;
  const asked = useWholeNumber("from");
  const from = order ? null : (stretch?.from ?? asked);
  const path = `/campaigns/${campaign.id}/prompts`;
  const options = { ...filter, order, cursor: from, limit: stretch?.size ?? 50 };
  const { queryKey, pages, items } = usePages<Result>(path, options);

  const current = {
    address: withQuery(path, options),
    version: order ? campaign.counts.done : progressOf(campaign),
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
  const follows = !isHeld && (campaign.counts.total <= mostToScan || !isFiltered(filter));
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

  const isSettled = pages.isSuccess && !pages.isPlaceholderData;
  return {
    items,
    selection,
    order,
    from,
    /** Changes when the list is read anew. */
    version: listed.version,
    error: pages.error,
    /** Else the items are still those of the filter before. */
    isSettled,
    isComplete: isSettled && !pages.hasNextPage,
    loadMore() {
      if (pages.hasNextPage && !pages.isFetching && !pages.isError) pages.fetchNextPage();
    },
    /** Brings one item up to date, in its place. */
    replace(result: Result) {
      const renewed = (page: Page<Result>) => ({
        ...page,
        items: page.items.map((item) => (item.index === result.index ? result : item)),
      });
      queries.setQueryData<InfiniteData<Page<Result>>>(
        queryKey,
        (known) => known && { ...known, pages: known.pages.map(renewed) },
      );
    },
    /** Set while the list is behind the campaign, and will not catch up by itself. */
    refresh: isStale && !follows && !isAsked ? () => setAsked(true) : null,
  };
}

export type ResultList = ReturnType<typeof useResults>;
