// The view and its filters live in the fragment, as in #/campaigns/c3?text=cat, so no path is ever ours to know.
import { useEffect } from "react";
import { createStore } from "./store.ts";

export type Query = Record<string, string | number | null | undefined>;

function readRoute() {
  const [path = "", ...query] = location.hash.slice(1).split("?");
  return { path, segments: path.split("/").filter(Boolean), query: new URLSearchParams(query.join("?")) };
}

const route = createStore(readRoute());
addEventListener("hashchange", () => {
  if (readRoute().path !== route.get().path) scrollTo(0, 0);
  route.set(readRoute());
});

export const useRoute = route.useValue;

/** Leaves out the empty values. */
export function withQuery(path: string, query: Query): string {
  const pairs = Object.entries(query).flatMap(([name, value]) => ((value ?? "") === "" ? [] : [[name, String(value)]]));
  return pairs.length === 0 ? path : `${path}?${new URLSearchParams(pairs)}`;
}

/** The address of this view with some of its query changed. */
export function hrefWith(changes: Query): string {
  const { path, query } = route.get();
  return withQuery(`#${path}`, { ...Object.fromEntries(query), ...changes });
}

/** Goes there without adding a step for the Back button. */
export function replaceRoute(href: string): void {
  history.replaceState(null, "", href);
  route.set(readRoute());
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · promptherd`;
  }, [title]);
}
