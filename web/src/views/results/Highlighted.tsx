import { useSearchText } from "./filter.ts";

const patternOf = (search: string) => new RegExp(search.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), "giu");

export const hasHit = (text: string | null | undefined, search: string) =>
  search !== "" && patternOf(search).test(text ?? "");

// How many characters of an excerpt come before its hit.
const lead = 16;

/** Up to `most` characters, from shortly before the first hit. */
function excerpt(text: string, search: string, most: number): string {
  const place = search ? text.search(patternOf(search)) : 0;
  if (place <= 2 * lead) return text.slice(0, most);
  return `…${text.slice(place - lead, place).replace(/^\S*\s|^[\udc00-\udfff]/, "")}${text.slice(place, place + most)}`;
}

/** A text with the hits of the address's search marked. With `most`, it is an excerpt that has the first of them. */
export function Highlighted({ text, most }: { text: string; most?: number }) {
  const search = useSearchText();
  const shown = most ? excerpt(text, search, most) : text;
  if (!search) return shown;
  const pieces = [];
  let end = 0;
  for (const { 0: hit, index } of shown.matchAll(patternOf(search))) {
    pieces.push(shown.slice(end, index), <mark key={index}>{hit}</mark>);
    end = index + hit.length;
  }
  return [...pieces, shown.slice(end)];
}
