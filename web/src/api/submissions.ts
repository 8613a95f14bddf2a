// Submissions that wait for their model's download, or that failed while nobody waited.
import { useQuery } from "@tanstack/react-query";
import { get, queries, request } from "./client.ts";
import type { Page } from "./queries.ts";
import type { StoredSubmission } from "./types.ts";

const queryKey = ["/submissions"];

/** The event stream does not tell of them, so they are polled: often while one downloads or `isExpected`. */
export function useSubmissions(isExpected = false): StoredSubmission[] {
  const { data = [] } = useQuery({
    queryKey,
    queryFn: async ({ signal }) => (await get<Page<StoredSubmission>>("/submissions?limit=1000", signal)).items,
    refetchInterval: (query) =>
      isExpected || query.state.data?.some(({ state }) => state === "downloading") ? 1000 : 5000,
  });
  return data;
}

export async function withdraw(id: string): Promise<void> {
  await request(`/submissions/${id}`, { method: "DELETE" }).finally(() => queries.invalidateQueries({ queryKey }));
}
