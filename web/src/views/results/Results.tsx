import { ArrowUp, Grid3x3, LayoutGrid, Rows3, SearchX, Star, X } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { useJson } from "../../api/queries.ts";
import { useStars } from "../../api/stars.ts";
import type { Campaign, ResultFlag, SweepShape } from "../../api/types.ts";
import { capitalised, number } from "../../format.ts";
import { Empty } from "../../parts/Empty.tsx";
import { flagNames } from "../../parts/Flags.tsx";
import { Problem } from "../../parts/Message.tsx";
import { SearchBox } from "../../parts/SearchBox.tsx";
import { hrefWith, replaceRoute, useRoute } from "../../route.ts";
import { AnswerTable } from "./AnswerTable.tsx";
import { ChoiceSummary } from "./Choices.tsx";
import { type Filter, isFiltered, noFilter, useFilter, useWholeNumber } from "./filter.ts";
import { Gallery } from "./Gallery.tsx";
import { isImage } from "./Picture.tsx";
import { Selection } from "./Selection.tsx";
import { SweepGrid } from "./SweepGrid.tsx";
import { stretchAt } from "./sweepLayout.ts";
import { useNeighbour } from "./useNeighbour.ts";
import { type ResultList, selections, useResults } from "./useResults.ts";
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
      onChange={(event) => replaceRoute(hrefWith({ flag: event.target.value, from: null }))}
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

interface Listing {
  campaign: Campaign;
  filter: Filter;
  list: ResultList;
}

function Filters({ campaign, filter, list, layout, hasSweep }: Listing & { layout: string; hasSweep: boolean }) {
  const stars = useStars(campaign.id).size;
  const layouts = [
    ...(hasSweep ? [{ name: "grid", icon: Grid3x3, changes: noFilter }] : []),
    { name: "gallery", icon: LayoutGrid, changes: {} },
    { name: "table", icon: Rows3, changes: {} },
  ];
  return (
    <div className="row filters">
      {list.from !== null && layout !== "grid" && (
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
      <FlagFilter campaign={campaign} chosen={filter.flag} />
      <a
        className="button starred"
        href={hrefWith({ starred: filter.starred ? null : "true", from: null })}
        aria-label={`Starred: ${number(stars)}`}
        title="Only the starred"
        aria-current={filter.starred !== null || undefined}
      >
        <Star /> {number(stars)}
      </a>
      <div className="segments">
        {layouts.map(({ name, icon: Icon, changes }) => (
          <a
            key={name}
            href={hrefWith({ ...changes, layout: name })}
            aria-label={capitalised(name)}
            title={capitalised(name)}
            aria-current={layout === name || undefined}
          >
            <Icon />
          </a>
        ))}
      </div>
    </div>
  );
}

function ListViewer({ campaign, filter, list, open }: Listing & { open: number }) {
  const place = list.items.findIndex((result) => result.index === open);
  useEffect(() => {
    if (place >= 0 && place >= list.items.length - 3) list.loadMore();
  });
  return (
    <Viewer
      campaign={campaign}
      index={open}
      previous={useNeighbour(campaign.id, filter, list, open, -1)}
      next={useNeighbour(campaign.id, filter, list, open, 1)}
      onLoaded={(result) => ["done", result.state].includes(list.items[place]?.state ?? "done") || list.replace(result)}
      onClose={() => replaceRoute(hrefWith({ open: null }))}
    />
  );
}

/** A dialog gives the focus back to what opened it. If that was an address, or is gone, the list takes it. */
function useFocusAfterViewer(open: number | null) {
  const ref = useRef<HTMLDivElement>(null);
  const last = useRef(open);
  useEffect(() => {
    if (open === null && last.current !== null && document.activeElement === document.body) {
      const link = ref.current?.querySelector<HTMLElement>(`[data-index="${last.current}"]`);
      (link ?? ref.current)?.focus({ preventScroll: !link });
    }
    last.current = open;
  }, [open]);
  return ref;
}

function emptyTitle({ text, starred }: Filter): string {
  if (text) return `Nothing here contains “${text}”`;
  return starred ? "Nothing here has a star" : "There are none";
}

function ResultsOf({ campaign, sweep }: { campaign: Campaign; sweep: SweepShape | null }) {
  const { query } = useRoute();
  const open = useWholeNumber("open");
  const from = useWholeNumber("from");
  const filter = useFilter();
  const asked = query.get("layout");
  const isWhole = !isFiltered(filter) && query.get("state") !== "newest";
  const stretch = sweep && isWhole && (asked ?? "grid") === "grid" ? stretchAt(from ?? 0, sweep) : null;
  const [isScrolled, setScrolled] = useState(false);
  const [hasFocus, setFocus] = useState(false);
  // Nothing may move away under somebody who reads on, or is finding their way by keyboard. In a grid nothing moves.
  const list = useResults(campaign, filter, stretch, open !== null || (!stretch && (isScrolled || hasFocus)));
  const { items } = list;
  const hasImages = items.some((result) => result.files.some(isImage));
  const usual = hasImages ? "gallery" : "table";
  const layout = stretch ? "grid" : asked === "gallery" || asked === "table" ? asked : usual;
  const sight = { onEnd: list.loadMore, onScrolled: setScrolled };
  const ref = useFocusAfterViewer(open);
  const [hasChoices, setHasChoices] = useState(Boolean(campaign.effective_params.choices));
  if (!hasChoices && items.some(({ choices }) => choices)) setHasChoices(true);

  useEffect(() => {
    if (items.length < (stretch?.size ?? 1)) list.loadMore();
  });
  const showNews = () => {
    if (isScrolled) scrollTo(0, 0);
    list.refresh?.();
  };
  const listing = { campaign, filter, list };
  // The counts of a state or a flag alone stand in their menus.
  const isCounted = isFiltered({ ...filter, state: undefined }) && isFiltered({ ...filter, flag: undefined });

  return (
    <>
      <Filters {...listing} layout={layout} hasSweep={sweep !== null} />
      {hasChoices && <ChoiceSummary campaign={campaign} filter={filter} />}
      {isCounted && <Selection {...listing} />}
      {/* biome-ignore lint/a11y/noStaticElementInteractions: it only notes the focus of the links in it. */}
      <div
        ref={ref}
        className="stack results"
        tabIndex={-1}
        onFocus={(event) => setFocus(event.target.matches(":focus-visible"))}
        onBlur={() => setFocus(false)}
      >
        <Problem error={list.error} />
        {sweep && stretch && <SweepGrid campaign={campaign} sweep={sweep} stretch={stretch} list={list} />}
        {items.length > 0 && layout === "gallery" && <Gallery campaign={campaign.id} results={items} sight={sight} />}
        {items.length > 0 && layout === "table" && <AnswerTable campaign={campaign.id} results={items} sight={sight} />}
        {items.length === 0 && list.isComplete && <Empty icon={SearchX} title={emptyTitle(filter)} />}
        {!list.isComplete && !list.error && !stretch && (
          <p className="muted centred">{filter.text ? "Searching…" : "Loading…"}</p>
        )}
      </div>
      {list.refresh && open === null && (
        <button type="button" className="primary news" onClick={showNews}>
          <ArrowUp /> Show what is new
        </button>
      )}
      {open !== null && <ListViewer {...listing} open={open} />}
    </>
  );
}

export function Results({ campaign }: { campaign: Campaign }) {
  const { data, error } = useJson<SweepShape>(`/campaigns/${campaign.id}/sweep`);
  if (!data) return <Problem error={error} />;
  return <ResultsOf campaign={campaign} sweep={data.parameters.length > 0 ? data : null} />;
}
