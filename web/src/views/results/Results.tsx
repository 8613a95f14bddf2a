import { ArrowUp, LayoutGrid, Rows3, SearchX, X } from "lucide-react";
import { useEffect, useState } from "react";
import type { Campaign, ResultFlag } from "../../api/types.ts";
import { capitalised, number } from "../../format.ts";
import { Empty } from "../../parts/Empty.tsx";
import { flagNames } from "../../parts/Flags.tsx";
import { Problem } from "../../parts/Message.tsx";
import { SearchBox } from "../../parts/SearchBox.tsx";
import { hrefWith, replaceRoute, useRoute } from "../../route.ts";
import { AnswerTable } from "./AnswerTable.tsx";
import { Gallery } from "./Gallery.tsx";
import { isImage } from "./Picture.tsx";
import { selections, useResults } from "./useResults.ts";
import { Viewer } from "./Viewer.tsx";

function labelOf(selection: (typeof selections)[number], { counts }: Campaign): string {
  if (selection === "newest") return "Newest results";
  return selection === "all" ? "All prompts, in order" : `${capitalised(selection)} (${number(counts[selection])})`;
}

function FlagFilter({ campaign, chosen }: { campaign: Campaign; chosen?: ResultFlag }) {
  const flags = flagNames.filter((flag) => flag === chosen || campaign.flags[flag] > 0);
  if (flags.length === 0) return null;
  return (
    <select
      aria-label="Flag"
      value={chosen ?? ""}
      onChange={(event) => replaceRoute(hrefWith({ flag: event.target.value }))}
    >
      <option value="">Flagged or not</option>
      {flags.map((flag) => (
        <option key={flag} value={flag}>
          Only {flag} ({number(campaign.flags[flag])})
        </option>
      ))}
    </select>
  );
}

export function Results({ campaign }: { campaign: Campaign }) {
  const { query } = useRoute();
  const open = /^\d+$/.test(query.get("open") ?? "") ? Number(query.get("open")) : null;
  const [isScrolled, setScrolled] = useState(false);
  const [hasFocus, setFocus] = useState(false);
  // Nothing may move away under somebody who reads on, or is finding their way by keyboard.
  const list = useResults(campaign, open !== null || isScrolled || hasFocus);
  const { items } = list;
  const hasImages = items.some((result) => result.files.some(isImage));
  const layout = query.get("layout") ?? (hasImages ? "gallery" : "table");
  const sight = { onEnd: list.loadMore, onScrolled: setScrolled };

  const place = items.findIndex((result) => result.index === open);
  useEffect(() => {
    if (items.length === 0 || (place >= 0 && place >= items.length - 3)) list.loadMore();
  });
  const neighbour = (step: number) => {
    if (place >= 0) return items[place + step]?.index;
    const index = (open ?? 0) + step;
    return index >= 0 && index < campaign.counts.total ? index : undefined;
  };
  const showNews = () => {
    if (isScrolled) scrollTo(0, 0);
    list.refresh?.();
  };

  return (
    <>
      <div className="row filters">
        {list.from && (
          <a
            className="button"
            href={hrefWith({ from: null, state: null })}
            aria-label={`From prompt ${list.from}: clear`}
          >
            From prompt {list.from} <X />
          </a>
        )}
        <SearchBox label="Search prompts and answers" />
        <select
          aria-label="Show"
          value={list.selection}
          onChange={(event) => replaceRoute(hrefWith({ state: event.target.value, from: null }))}
        >
          {selections.map((selection) => (
            <option key={selection} value={selection}>
              {labelOf(selection, campaign)}
            </option>
          ))}
        </select>
        <FlagFilter campaign={campaign} chosen={list.flag} />
        <div className="segments">
          <a
            href={hrefWith({ layout: "gallery" })}
            aria-label="Gallery"
            aria-current={layout === "gallery" || undefined}
          >
            <LayoutGrid />
          </a>
          <a href={hrefWith({ layout: "table" })} aria-label="Table" aria-current={layout !== "gallery" || undefined}>
            <Rows3 />
          </a>
        </div>
      </div>
      {/* biome-ignore lint/a11y/noStaticElementInteractions: it only notes the focus of the links in it. */}
      <div
        className="stack results"
        onFocus={(event) => setFocus(event.target.matches(":focus-visible"))}
        onBlur={() => setFocus(false)}
      >
        <Problem error={list.error} />
        {items.length > 0 &&
          (layout === "gallery" ? (
            <Gallery campaign={campaign.id} results={items} sight={sight} />
          ) : (
            <AnswerTable results={items} sight={sight} />
          ))}
        {items.length === 0 && list.isComplete && (
          <Empty icon={SearchX} title={list.text ? `Nothing here contains “${list.text}”` : "There are none"} />
        )}
        {!list.isComplete && !list.error && <p className="muted centred">{list.text ? "Searching…" : "Loading…"}</p>}
      </div>
      {list.refresh && open === null && (
        <button type="button" className="primary news" onClick={showNews}>
          <ArrowUp /> Show what is new
        </button>
      )}
      {open !== null && (
        <Viewer
          campaign={campaign}
          index={open}
          isDone={items[place]?.state === "done"}
          previous={neighbour(-1)}
          next={neighbour(1)}
        />
      )}
    </>
  );
}
