// Submissions that wait for their model's download, or that failed while nobody waited.
import { useQuery } from "@tanstack/react-query";
import { get, queries, request } from "./client.ts";
import type { Page } from "./queries.ts";
import type { StoredSubmission } from "./types.ts";

const queryKey = ["/submissions"];

const list = async (signal?: AbortSignal) =>
  (await get<Page<StoredSubmission>>("/submissions?limit=1000", signal)).items;

/** Asks at once, and shows the answer in every view. */
export async function listSubmissions(): Promise<StoredSubmission[]> {
  const submissions = await list();
  queries.setQueryData(queryKey, submissions);
  return submissions;
}

/** The event stream does not tell of them, so they are polled: often while one downloads. */
export function useSubmissions(): StoredSubmission[] {
  const { data = [] } = useQuery({
    queryKey,
    queryFn: ({ signal }) => list(signal),
    refetchInterval: (query) => (query.state.data?.some(({ state }) => state === "downloading") ? 1000 : 5000),
  });
  return data;
}

export async function withdraw(id: string): Promise<void> {
  await request(`/submissions/${id}`, { method: "DELETE" }).finally(() => queries.invalidateQueries({ queryKey }));
}
