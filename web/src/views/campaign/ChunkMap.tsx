import { type KeyboardEvent, type MouseEvent, useMemo, useState } from "react";
import { progressOf, promptStates } from "../../api/campaigns.ts";
import { useJson } from "../../api/queries.ts";
import type { Campaign, ChunkMap as Cells } from "../../api/types.ts";
import { countOf, number, sum } from "../../format.ts";
import { Card } from "../../parts/Card.tsx";
import { Problem } from "../../parts/Message.tsx";
import { useRoute, withQuery } from "../../route.ts";

const countsIn = (map: Cells, cell: number) =>
  promptStates.map((state) => ({ state, count: map[state][cell] ?? 0 })).filter(({ count }) => count > 0);

// A cell fills from the bottom. One failure among thousands still gets a stripe that can be seen.
function fillOf(map: Cells, cell: number): string {
  const counts = countsIn(map, cell);
  const least = sum(counts.map(({ count }) => count)) / 4;
  const total = sum(counts.map(({ count }) => Math.max(count, least)));
  let end = 0;
  const stripes = counts.map(({ state, count }) => {
    end += (100 * Math.max(count, least)) / total;
    return `var(--${state}) 0 ${Math.round(end)}%`;
  });
  return `linear-gradient(to top, ${stripes.join()})`;
}

function describe(map: Cells, cell: number): string {
  const counts = countsIn(map, cell);
  const first = map.first_prompt[cell] ?? 0;
  const last = first + sum(counts.map(({ count }) => count)) - 1;
  const parts = counts.map(({ state, count }) => `${number(count)} ${state}`);
  return `${first === last ? `Prompt ${first}` : `Prompts ${first} to ${last}`}: ${parts.join(", ")}`;
}

function Grid({ map }: { map: Cells }) {
  const [chosen, setChosen] = useState<number | null>(null);
  const route = useRoute();
  const count = map.first_prompt.length;
  const columns = Math.max(12, Math.ceil(Math.sqrt(5 * count)));
  const cells = useMemo(
    () =>
      map.first_prompt.map((first, cell) => (
        <i key={first} data-cell={cell} style={{ background: fillOf(map, cell) }} />
      )),
    [map],
  );
  const show = (cell: number | null) => {
    // Any filter would hide some of its prompts.
    const query = { layout: route.query.get("layout"), state: "all", from: map.first_prompt[cell ?? 0] };
    if (cell !== null) location.hash = withQuery(`#${route.path}`, query);
  };
  const cellAt = ({ target }: MouseEvent) => {
    const { cell } = (target as HTMLElement).dataset;
    return cell === undefined ? chosen : Number(cell);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, Home: -count, End: count };
    if (event.key === "Enter") show(chosen);
    if (!(event.key in steps)) return;
    event.preventDefault();
    setChosen(Math.max(0, Math.min(count - 1, (chosen ?? 0) + steps[event.key as keyof typeof steps])));
  };
  const gridArea =
    chosen === null ? "" : `${Math.floor(chosen / columns) + 1} / ${(chosen % columns) + 1} / span 1 / span 1`;
  return (
    <div className="map-box">
      <div
        className="map"
        style={{ gridTemplateColumns: `repeat(${columns}, 1fr)` }}
        role="slider"
        tabIndex={0}
        aria-label="Chunks. Enter lists the prompts from here on"
        aria-valuemin={0}
        aria-valuemax={count - 1}
        aria-valuenow={chosen ?? 0}
        aria-valuetext={describe(map, chosen ?? 0)}
        onKeyDown={onKeyDown}
        onFocus={() => setChosen(chosen ?? 0)}
        onBlur={() => setChosen(null)}
        onMouseMove={(event) => setChosen(cellAt(event))}
        onMouseLeave={() => setChosen(null)}
        onClick={(event) => show(cellAt(event))}
      >
        {cells}
        {gridArea && <span style={{ gridArea }} />}
      </div>
      <p className="muted small one-line">
        {chosen === null ? "Choose a square to list its prompts." : describe(map, chosen)}
      </p>
    </div>
  );
}

export function ChunkMap({ campaign }: { campaign: Campaign }) {
  const isRunning = campaign.counts.running > 0;
  const { data, error } = useJson<Cells>(`/campaigns/${campaign.id}/map`, {
    version: isRunning || progressOf(campaign),
    every: isRunning && 2000,
  });
  const scale = data && data.chunks_per_cell > 1 ? `, ${number(data.chunks_per_cell)} to a square` : "";
  return (
    <Card title="Chunks" aside={data && countOf(data.chunks, "chunk") + scale}>
      {data ? <Grid map={data} /> : <Problem error={error} />}
    </Card>
  );
}
