// Where the results of a sweep stand in a grid of prompts by values.
import type { Result, SweepShape } from "../../api/types.ts";
import { pairs } from "../../format.ts";
import type { Stretch } from "./useResults.ts";

// So many make a picture that can still be read.
const cellsOnPage = 240;
const promptsOnPage = 60;
// The most that the server lists at once.
const longestPage = 1000;

/** The page of the grid that has that prompt. It holds whole prompts with all their variations, if it can. */
export function stretchAt(index: number, { variations }: SweepShape): Stretch {
  const prompts = Math.min(Math.max(Math.floor(cellsOnPage / variations), 1), promptsOnPage);
  const size = Math.min(prompts * variations, longestPage);
  return { from: index - (index % size), size };
}

export interface GridRow {
  first: Result;
  /** The swept values that are not across, and which run it is. */
  details: string;
  /** By the key of the column. */
  cells: Map<string, Result>;
}

export interface Grid {
  columns: { key: string; title: string }[];
  rows: GridRow[];
}

type Values = Record<string, unknown>;

const pick = (values: Values, names: string[]) => Object.fromEntries(names.map((name) => [name, values[name]]));

/**
 * The parameters of `across` make the columns, and the others further rows. It goes by what the results say and not by
 * their indices, since prompts may have been left out or appended.
 */
export function layOut(results: Result[], { parameters, repeat }: SweepShape, across: string[]): Grid {
  const others = parameters.filter((name) => !across.includes(name));
  const columns = new Map<string, string>();
  const rows: GridRow[] = [];
  let rowsOfPrompt = new Map<string, GridRow>();
  let before: { prompt: string; params: string; values: Values; run: number } | undefined;
  for (const result of results) {
    const params = JSON.stringify(result.params);
    const isSamePrompt = before?.prompt === result.prompt;
    const repeated = isSamePrompt && before?.params === params && before.run + 1 < repeat ? before : undefined;
    // A later run has a seed of its own, and belongs under the seed that was swept.
    const values: Values = repeated?.values ?? { ...result.params, seed: result.seed };
    const run: number = repeated ? repeated.run + 1 : 0;
    before = { prompt: result.prompt, params, values, run };

    const column = JSON.stringify(pick(values, across));
    columns.set(column, pairs(pick(values, across)) || "not swept");
    const rest = { ...pick(values, others), ...(repeat > 1 && { run: run + 1 }) };
    const key = JSON.stringify(rest);
    if (!isSamePrompt || rowsOfPrompt.get(key)?.cells.has(column)) rowsOfPrompt = new Map();
    const row = rowsOfPrompt.get(key) ?? { first: result, details: pairs(rest), cells: new Map() };
    if (row.cells.size === 0) rows.push(row);
    rowsOfPrompt.set(key, row);
    row.cells.set(column, result);
  }
  return { columns: [...columns].map(([key, title]) => ({ key, title })), rows };
}
