import { queryOptions, useQuery } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { get, queries } from "../../api/client.ts";
import { attempt } from "../../parts/Toasts.tsx";
import { hrefWith, replaceRoute, withQuery } from "../../route.ts";
import type { Filter } from "./filter.ts";
import type { ResultList } from "./useResults.ts";

/** What opens the list's next or previous prompt, or nothing at its end. The server knows those that are not loaded. */
export function useNeighbour(campaign: string, filter: Filter, list: ResultList, open: number, step: 1 | -1) {
  const place = list.isSettled ? list.items.findIndex((result) => result.index === open) : -1;
  const loaded = place >= 0 ? list.items[place + step]?.index : undefined;
  const isEnd = place >= 0 && loaded === undefined && (step > 0 ? list.isComplete : !list.from);
  const side = step > 0 ? "next" : "previous";
  const path = withQuery(`/campaigns/${campaign}/prompts/${open}/neighbour`, { ...filter, order: list.order, side });
  const question = queryOptions({
    queryKey: [path, list.version],
    queryFn: ({ signal }) => get<{ index: number | null }>(path, signal),
    staleTime: 5000,
    gcTime: 0,
  });
  const { data } = useQuery({ ...question, enabled: list.isSettled && loaded === undefined && !isEnd });

  // The reader may have gone elsewhere by the time that the server answers.
  const shown = useRef<number | null>(open);
  useEffect(() => {
    shown.current = open;
    return () => {
      shown.current = null;
    };
  }, [open]);
  const show = (index: number | null) => index !== null && replaceRoute(hrefWith({ open: index }));
  if (loaded !== undefined) return () => show(loaded);
  if (isEnd || data?.index === null) return undefined;
  if (data) return () => show(data.index);
  return () =>
    attempt(
      queries.fetchQuery(question).then(
        ({ index }) => shown.current === open && show(index),
        (error) => shown.current === open && Promise.reject(error),
      ),
    );
}
