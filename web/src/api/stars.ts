import { useMutation, useQuery } from "@tanstack/react-query";
import { get, queries, request } from "./client.ts";

const none: ReadonlySet<number> = new Set();

const pathOf = (campaign: string) => `/campaigns/${campaign}/stars`;

/** The indices of a campaign's starred prompts. */
export function useStars(campaign: string): ReadonlySet<number> {
  const path = pathOf(campaign);
  const { data } = useQuery({
    queryKey: [path],
    queryFn: async ({ signal }) => new Set((await get<{ indices: number[] }>(path, signal)).indices),
    // Each row asks, and rows come and go as one scrolls.
    staleTime: Number.POSITIVE_INFINITY,
    gcTime: 2000,
    refetchOnWindowFocus: "always",
  });
  return data ?? none;
}

/** A star shows at once, and goes again if the server does not take it. */
export function useSetStar(campaign: string, index: number) {
  const path = pathOf(campaign);
  const show = (isStarred: boolean) =>
    queries.setQueryData<Set<number>>([path], (known) => {
      const stars = new Set(known);
      stars[isStarred ? "add" : "delete"](index);
      return stars;
    });
  return useMutation({
    mutationKey: [path],
    // Quick clicks reach the server in their order.
    scope: { id: path },
    mutationFn: (isStarred: boolean) => request(`${path}/${index}`, { method: isStarred ? "PUT" : "DELETE" }),
    async onMutate(isStarred) {
      await queries.cancelQueries({ queryKey: [path] });
      show(isStarred);
    },
    onError: (_error, isStarred) => show(!isStarred),
    onSettled() {
      if (queries.isMutating({ mutationKey: [path] }) === 1) queries.invalidateQueries({ queryKey: [path] });
    },
  });
}
