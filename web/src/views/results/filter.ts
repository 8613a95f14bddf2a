// Which of a campaign's prompts the address asks for.
import { promptStates } from "../../api/campaigns.ts";
import { flagNames } from "../../parts/Flags.tsx";
import { useRoute } from "../../route.ts";
import { useSettled } from "../../timing.ts";

/** Changes to the address that clear the filter. */
export const noFilter = { text: null, state: null, flag: null, starred: null, choice: null, below: null, from: null };

/** Spaces around a search are a slip, and would hide the hits before a full stop. */
export const useSearchText = () => (useRoute().query.get("text") ?? "").trim();

export function useWholeNumber(name: string): number | null {
  const text = useRoute().query.get(name) ?? "";
  return /^\d{1,15}$/.test(text) ? Number(text) : null;
}

/** In the terms of the API. */
export function useFilter() {
  const { query } = useRoute();
  return {
    text: useSettled(useSearchText(), 200),
    state: promptStates.find((name) => name === query.get("state")),
    flag: flagNames.find((name) => name === query.get("flag")),
    starred: query.get("starred") === "true" ? "true" : null,
    choice: query.get("choice"),
    below: useWholeNumber("below"),
  };
}

export type Filter = ReturnType<typeof useFilter>;

export const isFiltered = (filter: Filter) => Object.values(filter).some(Boolean);
