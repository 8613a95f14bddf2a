// Labels: how they are distributed, and how sure the model was.
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { get, queries } from "../../api/client.ts";
import type { Campaign, ChoiceTally, Result } from "../../api/types.ts";
import { countOf, number, percent, sum } from "../../format.ts";
import { Problem } from "../../parts/Message.tsx";
import { hrefWith, withQuery } from "../../route.ts";
import type { Filter } from "./filter.ts";

const shownAtFirst = 8;

// With more, the prompts have choices of their own, and a distribution would say nothing.
const mostLabels = 2000;

export function Meter({ share }: { share: number }) {
  return (
    <span className="meter">
      <span style={{ width: `${100 * share}%` }} />
    </span>
  );
}

/** The probability of a result's likeliest choice. */
export function Confidence({ result: { choices = {} } }: { result: Result }) {
  const probabilities = Object.values(choices);
  if (probabilities.length === 0) return null;
  const highest = Math.max(...probabilities);
  return (
    <span className="confidence muted small" title="Confidence">
      <Meter share={highest} /> {percent(highest, 1)}
    </span>
  );
}

interface Totals {
  labels: Map<string, { count: number; confidence: number }>;
  bins: number[];
  cursor: string;
  isComplete: boolean;
  /** How many prompts were done when it was asked for. */
  done: number;
}

function useTotals({ id, counts, lost_results }: Campaign) {
  const path = `/campaigns/${id}/choices`;
  // Counting starts anew when a result has been taken away.
  const queryKey = [path, lost_results.count];
  return useQuery({
    queryKey,
    async queryFn({ signal }): Promise<Totals> {
      const known = queries.getQueryData<Totals>(queryKey);
      const more = await get<ChoiceTally>(withQuery(path, { cursor: known?.cursor }), signal);
      const labels = new Map(known?.labels);
      for (const { name, count, confidence_sum } of labels.size > mostLabels ? [] : more.choices) {
        const before = labels.get(name) ?? { count: 0, confidence: 0 };
        labels.set(name, { count: before.count + count, confidence: before.confidence + confidence_sum });
      }
      const bins = more.by_confidence.map((count, place) => count + (known?.bins[place] ?? 0));
      return { labels, bins, cursor: more.cursor, isComplete: more.complete, done: counts.done };
    },
    refetchInterval({ state: { data, error } }) {
      if (!data || error) return false;
      return data.isComplete ? data.done !== counts.done && 500 : 50;
    },
    gcTime: 0,
  });
}

function Distribution({ campaign, totals, chosen }: { campaign: Campaign; totals: Totals; chosen: string | null }) {
  const [showsAll, setShowsAll] = useState(false);
  if (totals.labels.size > mostLabels) return <p className="muted">There are over {number(mostLabels)} labels.</p>;
  const offered = campaign.effective_params.choices;
  const never = (Array.isArray(offered) ? offered.map(String) : []).filter((name) => !totals.labels.has(name));
  const labels = [
    ...[...totals.labels].map(([name, label]) => ({ name, ...label })).sort((a, b) => b.count - a.count),
    ...never.map((name) => ({ name, count: 0, confidence: 0 })),
  ];
  const all = sum(totals.bins);
  return (
    <>
      <table className="labels">
        <thead>
          <tr>
            <th>Label</th>
            <th colSpan={2}>Results</th>
            <th>Mean confidence</th>
          </tr>
        </thead>
        <tbody>
          {(showsAll ? labels : labels.slice(0, shownAtFirst)).map(({ name, count, confidence }) => (
            <tr key={name}>
              <th scope="row">
                <a
                  className="cover clamped"
                  href={hrefWith({ choice: name === chosen ? null : name, from: null })}
                  aria-current={name === chosen || undefined}
                >
                  {name}
                </a>
              </th>
              <td>
                <Meter share={count / all} />
              </td>
              <td>
                {number(count)} <span className="muted">({percent(count, all)})</span>
              </td>
              <td>{count > 0 ? percent(confidence, count) : "–"}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {labels.length > shownAtFirst && (
        <button type="button" className="quiet" onClick={() => setShowsAll(!showsAll)}>
          {showsAll ? "Only the commonest" : `All ${countOf(labels.length, "label")}`}
        </button>
      )}
    </>
  );
}

function Histogram({ bins, below }: { bins: number[]; below: number | null }) {
  const highest = Math.max(...bins);
  return (
    <figure className="stack tight">
      <figcaption className="muted small">Confidence. Choose a bar to list it and all that are less sure.</figcaption>
      <div className="histogram">
        {[...bins.entries()].map(([place, count]) => {
          // The last bar has those of exactly 100% too, so it stands for all results.
          const limit = place === bins.length - 1 ? null : 10 * (place + 1);
          const label = `${countOf(count, "result")} from ${10 * place}% to ${10 * place + 10}%`;
          return (
            <a
              key={place}
              href={hrefWith({ below: limit === below ? null : limit, from: null })}
              aria-label={label}
              title={label}
              data-out={(below !== null && 10 * place >= below) || undefined}
            >
              <span style={{ height: `${(100 * count) / highest}%`, minHeight: count > 0 ? 2 : 0 }} />
            </a>
          );
        })}
      </div>
      <div className="row spread muted small" aria-hidden>
        <span>0%</span> <span>50%</span> <span>100%</span>
      </div>
    </figure>
  );
}

export function ChoiceSummary({ campaign, filter }: { campaign: Campaign; filter: Filter }) {
  const { data: totals, error } = useTotals(campaign);
  if (!totals || sum(totals.bins) === 0) return <Problem error={error} />;
  return (
    <section className="card stack" aria-label="Labels">
      <header className="row spread">
        <h2>Labels</h2>
        <span className="muted small">
          {countOf(sum(totals.bins), "result")}
          {!totals.isComplete && " so far, counting…"}
        </span>
      </header>
      <div className="columns">
        <div className="stack tight">
          <Distribution campaign={campaign} totals={totals} chosen={filter.choice} />
        </div>
        <Histogram bins={totals.bins} below={filter.below} />
      </div>
    </section>
  );
}
