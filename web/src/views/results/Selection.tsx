// What a filter has found, and what can be done with the starred results.
import { useInfiniteQuery } from "@tanstack/react-query";
import { Download, RefreshCw, X } from "lucide-react";
import { useEffect, useState } from "react";
import { get } from "../../api/client.ts";
import { useIsOwner } from "../../api/session.ts";
import { useStars } from "../../api/stars.ts";
import type { Campaign } from "../../api/types.ts";
import { countOf, number, sum } from "../../format.ts";
import { hrefWith, withQuery } from "../../route.ts";
import { ExportDialog } from "../campaign/ExportDialog.tsx";
import type { Filter } from "./filter.ts";
import type { ResultList } from "./useResults.ts";

/** The hits of a list that is only partly loaded are counted by the server, in steps. */
function useCount(campaign: string, filter: Filter, list: ResultList) {
  // The newest are those that have a result.
  const options = { ...filter, state: list.order ? "done" : filter.state };
  const path = `/campaigns/${campaign}/count`;
  const isNeeded = list.isSettled && !list.isComplete && list.items.length > 0;
  const steps = useInfiniteQuery({
    queryKey: [path, options, list.from, list.version],
    queryFn: ({ pageParam, signal }) =>
      get<{ count: number; next_cursor: string | null }>(withQuery(path, { ...options, cursor: pageParam }), signal),
    initialPageParam: String(list.from ?? 0),
    getNextPageParam: (step) => step.next_cursor,
    enabled: isNeeded,
    refetchOnWindowFocus: false,
    gcTime: 0,
  });
  useEffect(() => {
    if (isNeeded && steps.hasNextPage && !steps.isFetching && !steps.isError) steps.fetchNextPage();
  });
  if (list.isComplete) return { count: list.items.length, isFinal: true };
  if (steps.data && !steps.hasNextPage)
    return { count: sum(steps.data.pages.map(({ count }) => count)), isFinal: true };
  const counted = sum(steps.data?.pages.map(({ count }) => count) ?? []);
  return { count: list.isSettled ? Math.max(counted, list.items.length) : 0, isFinal: false };
}

function StarredActions({ campaign }: { campaign: Campaign }) {
  const [isExporting, setExporting] = useState(false);
  const isOwner = useIsOwner();
  const count = useStars(campaign.id).size;
  if (count === 0) return null;
  return (
    <div className="row">
      <button type="button" onClick={() => setExporting(true)}>
        <Download /> Export {number(count)} starred
      </button>
      {isOwner && (
        <a className="button" href={withQuery("#/new", { again: campaign.id, starred: "true", seeds: "new" })}>
          <RefreshCw /> Redraw {number(count)} starred
        </a>
      )}
      {isExporting && <ExportDialog campaign={campaign} onlyStarred onClose={() => setExporting(false)} />}
    </div>
  );
}

export function Selection({ campaign, filter, list }: { campaign: Campaign; filter: Filter; list: ResultList }) {
  const { count, isFinal } = useCount(campaign.id, filter, list);
  const chips = [
    { name: "choice", text: filter.choice && `Label: ${filter.choice}` },
    { name: "below", text: filter.below && `Confidence under ${filter.below}%` },
  ];
  return (
    <div className="row spread selection">
      <div className="row">
        <p className="muted" role="status" aria-label="Matches">
          <b>{number(count)}</b> of {countOf(campaign.counts.total, "prompt")}
          {!isFinal && " so far, counting…"}
        </p>
        {chips.map(
          ({ name, text }) =>
            !text || (
              <a key={name} className="button" href={hrefWith({ [name]: null })} aria-label={`${text}: clear`}>
                <span className="one-line">{text}</span> <X />
              </a>
            ),
        )}
      </div>
      {filter.starred && <StarredActions campaign={campaign} />}
    </div>
  );
}
