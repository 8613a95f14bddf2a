// What views read, beyond the event stream.
import { keepPreviousData, queryOptions, useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { type Query, withQuery } from "../route.ts";
import { get, request } from "./client.ts";
import { readJson } from "./json.ts";
import { newestFirst } from "./live.ts";

export interface Page<T> {
  items: T[];
  next_cursor: string | null;
}

interface Refresh {
  /** It is asked for again whenever this changes, */
  version?: unknown;
  /** and after so many milliseconds. */
  every?: number | false;
}

/** Asks again whenever `version` has changed, once the request under way has ended. */
export function useRefetch(query: { isFetching: boolean; refetch: () => unknown }, version: unknown, enabled = true) {
  const seen = useRef(version);
  useEffect(() => {
    if (seen.current === version || query.isFetching || !enabled) return;
    seen.current = version;
    query.refetch();
  });
}

function useReply<T>(path: string | null, read: (response: Response) => Promise<T>, { version, every }: Refresh) {
  const query = useQuery({
    queryKey: [path],
    queryFn: async ({ signal }) => read(await request(path ?? "", { signal })),
    enabled: path !== null,
    refetchInterval: every,
  });
  useRefetch(query, version, path !== null);
  return query;
}

/** A null path asks for nothing. */
export function useJson<T>(path: string | null, refresh: Refresh = {}) {
  return useReply<T>(path, readJson, refresh);
}

export function useText(path: string | null, refresh: Refresh = {}) {
  return useReply(path, (response) => response.text(), refresh);
}

export function usePages<T>(path: string, query: Query, enabled = true) {
  const queryKey = [path, query];
  const pages = useInfiniteQuery({
    queryKey,
    queryFn: ({ pageParam, signal }) =>
      get<Page<T>>(withQuery(path, { ...query, cursor: pageParam ?? query.cursor }), signal),
    initialPageParam: null as string | null,
    getNextPageParam: (page) => page.next_cursor,
    placeholderData: keepPreviousData,
    refetchOnWindowFocus: false,
    refetchOnReconnect: (known) => known.state.status === "error",
    gcTime: 0,
    enabled,
  });
  return { queryKey, pages, items: pages.data?.pages.flatMap((page) => page.items) ?? [] };
}

/** The event stream tells of the newest 50. This puts older ones behind them, when they are asked for. */
export function useWithOlder<T extends { id: string }>(path: string, known: Record<string, T>, version?: unknown) {
  const [isWanted, setWanted] = useState(false);
  const { pages, items } = usePages<T>(path, { limit: 100 }, isWanted);
  useRefetch(pages, version, isWanted);
  const all = Object.values({ ...Object.fromEntries(items.map((item) => [item.id, item])), ...known });
  const hasOlder = isWanted ? pages.hasNextPage : all.length >= 50;
  const showOlder = () => (isWanted ? pages.fetchNextPage() : setWanted(true));
  return { items: all.sort(newestFirst), showOlder: hasOlder ? showOlder : null };
}

export const imageQuery = (path: string) =>
  queryOptions({
    queryKey: [path],
    queryFn: async ({ signal }) => (await request(path, { signal })).blob(),
    staleTime: Number.POSITIVE_INFINITY,
    gcTime: 20_000,
  });

/** An address for an <img>, which cannot send the session by itself. */
export function useImage(path: string) {
  const { data, error } = useQuery(imageQuery(path));
  const [url, setUrl] = useState<string>();
  useEffect(() => {
    if (!data) return;
    const made = URL.createObjectURL(data);
    setUrl(made);
    // An image that has just been put on the page may not have read it yet.
    return () => void setTimeout(() => URL.revokeObjectURL(made), 5000);
  }, [data]);
  return { url: data && url, error };
}
