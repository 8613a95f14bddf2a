import { Columns2, SearchX, X } from "lucide-react";
import { useState } from "react";
import { engineOf, useCampaign, useLiveCampaigns } from "../../api/campaigns.ts";
import { newestFirst } from "../../api/live.ts";
import { usePages } from "../../api/queries.ts";
import type { Campaign, ComparedRows } from "../../api/types.ts";
import { countOf, number, plain, sum } from "../../format.ts";
import { Empty } from "../../parts/Empty.tsx";
import { FlagCounts } from "../../parts/Flags.tsx";
import { Message, Problem } from "../../parts/Message.tsx";
import { hrefWith, replaceRoute, useRoute, useTitle } from "../../route.ts";
import { useWholeNumber } from "../results/filter.ts";
import { Viewer } from "../results/Viewer.tsx";
import { Row, verdictNames } from "./Row.tsx";
import { type ComparedRow, headSize, useComparison } from "./useComparison.ts";

const mostCampaigns = 8;

const alignments = { id: "their ids", prompt: "their text", index: "their position" };

const hrefOf = (ids: string[]) => hrefWith({ campaigns: ids.join(","), in: null, open: null });

function Chooser({ ids }: { ids: string[] }) {
  const [wantsOlder, setWantsOlder] = useState(false);
  const older = usePages<Campaign>("/campaigns", { limit: 200 }, wantsOlder);
  const known = Object.values({
    ...Object.fromEntries(older.items.map((each) => [each.id, each])),
    ...useLiveCampaigns(),
  });
  const hasOlder = wantsOlder ? older.pages.hasNextPage : known.length >= 50;
  const choose = (id: string) => {
    if (id !== "older") location.assign(hrefOf([...ids, id]));
    else if (wantsOlder) older.pages.fetchNextPage();
    else setWantsOlder(true);
  };
  return (
    <select
      className="chooser"
      aria-label="Add a campaign"
      value=""
      disabled={ids.length >= mostCampaigns}
      onChange={(event) => choose(event.target.value)}
    >
      <option value="">{ids.length >= mostCampaigns ? `At most ${mostCampaigns} campaigns` : "Add a campaign…"}</option>
      {known
        .filter(({ id }) => !ids.includes(id))
        .sort(newestFirst)
        .map(({ id, name }) => (
          <option key={id} value={id}>
            {id} · {name}
          </option>
        ))}
      {hasOlder && <option value="older">List older campaigns too</option>}
    </select>
  );
}

function Heading({ id, ids }: { id: string; ids: string[] }) {
  const { campaign, error } = useCampaign(id);
  return (
    <div className="stack tight">
      <div className="row unbroken spread">
        <a href={`#/campaigns/${id}`}>
          {id} {campaign && `· ${campaign.name}`}
        </a>
        <a className="button quiet icon" href={hrefOf(ids.filter((each) => each !== id))} aria-label={`Remove ${id}`}>
          <X />
        </a>
      </div>
      {error && <p className="bad small">It cannot be read.</p>}
      {campaign && (
        <>
          <p className="muted small clamped">{engineOf(campaign)}</p>
          <p className="muted small">
            {number(campaign.counts.done)} of {number(campaign.counts.total)} done
            {campaign.counts.failed > 0 && <span className="bad"> · {number(campaign.counts.failed)} failed</span>}
          </p>
          <FlagCounts campaign={campaign} />
        </>
      )}
    </div>
  );
}

function Settings({ ids, settings }: { ids: string[]; settings?: ComparedRows["settings"] }) {
  return (
    <section className="card differences" aria-label="Settings that differ">
      <table>
        <thead>
          <tr>
            <th scope="col" className="muted">
              {settings?.length === 0 ? "No setting differs" : "Settings that differ"}
            </th>
            {ids.map((id) => (
              <th key={id} scope="col">
                <Heading id={id} ids={ids} />
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {settings?.map(({ name, values }) => (
            <tr key={name}>
              <th scope="row">{name.replace(/^params\./, "")}</th>
              {[...values.entries()].map(([place, value]) => (
                <td key={place} className={value === null ? "muted" : "verbatim"}>
                  {value === null ? "not set" : plain(value).slice(0, 2000)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

/** The arrows go through the results as they stand on the page, so that one flips between two pictures. */
function OpenResult({ id, index, ids, rows }: { id: string; index: number; ids: string[]; rows: ComparedRow[] }) {
  const { campaign } = useCampaign(id);
  const cells = rows.flatMap(({ results }) =>
    results.flatMap((result, column) => (result ? { in: ids[column], open: result.index } : [])),
  );
  const place = cells.findIndex((cell) => cell.in === id && cell.open === index);
  const mover = (step: number) => {
    const cell = place < 0 ? undefined : cells[place + step];
    return cell && (() => replaceRoute(hrefWith(cell)));
  };
  // The viewer stays open while an old campaign is fetched.
  const [shown, setShown] = useState(campaign && { campaign, index });
  if (campaign && (shown?.campaign !== campaign || shown.index !== index)) setShown({ campaign, index });
  if (!shown) return null;
  return (
    <Viewer
      {...shown}
      namesCampaign
      previous={mover(-1)}
      next={mover(1)}
      onClose={() => replaceRoute(hrefWith({ in: null, open: null }))}
    />
  );
}

function Verdicts({ summary, chosen }: { summary: ComparedRows; chosen?: string }) {
  const { only_a, only_b, ...counts } = summary.counts;
  // Until all has been read, a prompt may still turn up in the campaign that lacks it.
  const all = { ...counts, unmatched: summary.complete ? only_a + only_b : 0 };
  const link = (name?: string) => ({ href: hrefWith({ verdict: name }), "aria-current": name === chosen || undefined });
  return (
    <nav className="segments" aria-label="Answers" data-complete={summary.complete || undefined}>
      <a {...link()}>All {number(sum(Object.values(all)))}</a>
      {(Object.keys(verdictNames) as (keyof typeof all)[])
        .filter((name) => all[name] > 0 || [chosen, "same", "different"].includes(name))
        .map((name) => (
          <a key={name} {...link(name)}>
            {verdictNames[name]} {number(all[name])}
          </a>
        ))}
    </nav>
  );
}

function Comparison({ ids }: { ids: string[] }) {
  const { query } = useRoute();
  const verdict = Object.keys(verdictNames).find((name) => name === query.get("verdict"));
  const align = Object.keys(alignments).find((name) => name === query.get("align")) ?? null;
  const { summary, rows, isProvisional, isSettled, error, loadMore } = useComparison(ids, align, verdict);
  const open = useWholeNumber("open");
  const openIn = ids.find((id) => id === query.get("in"));
  const isDisjoint = summary && summary.counts.same + summary.counts.different + summary.counts.unfinished === 0;
  return (
    <>
      <Settings ids={ids} settings={summary?.settings} />
      <Problem error={error} />
      {summary && (
        <div className="row spread">
          <Verdicts summary={summary} chosen={verdict} />
          <label className="inline">
            Match prompts by
            <select
              value={align ?? summary.aligned_by}
              onChange={(event) => replaceRoute(hrefWith({ align: event.target.value }))}
            >
              {Object.entries(alignments).map(([name, words]) => (
                <option key={name} value={name}>
                  {words}
                </option>
              ))}
            </select>
          </label>
        </div>
      )}
      {summary?.complete === false && !error && (
        <p className="muted" role="status">
          These are the counts of the first {countOf(headSize, "prompt")}. The rest are being compared…
        </p>
      )}
      {isDisjoint && summary.aligned_by !== "index" && (
        <Message text="They seem to share no prompt. If they are the same rows in other words, as with another template, match them by position.">
          <a href={hrefWith({ align: "index" })}>Match by position</a>
        </Message>
      )}
      <ol className="stack" aria-label="Prompts">
        {rows.map((row) => (
          <Row
            key={row.results.map((result) => result?.index).join()}
            ids={ids}
            row={row}
            isProvisional={isProvisional}
          />
        ))}
      </ol>
      {summary && isSettled && rows.length === 0 && <Empty icon={SearchX} title="There are none" />}
      {loadMore && (
        <button type="button" className="centred" onClick={loadMore}>
          Show more
        </button>
      )}
      {openIn && open !== null && <OpenResult id={openIn} index={open} ids={ids} rows={rows} />}
    </>
  );
}

export function Compare() {
  const named = (useRoute().query.get("campaigns") ?? "").split(",").filter((id) => /^c\d+$/.test(id));
  const ids = [...new Set(named)];
  useTitle(`Compare ${ids.join(", ")}`.trim());
  return (
    <>
      <header className="row spread">
        <h1>Compare</h1>
        <Chooser ids={ids} />
      </header>
      {ids.length > 1 ? (
        <Comparison key={ids.join()} ids={ids} />
      ) : (
        <>
          {ids.length > 0 && <Settings ids={ids} />}
          <Empty icon={Columns2} title={ids.length > 0 ? "Add another campaign" : "Add two or more campaigns"}>
            <p>You will see the settings that differ, and each prompt’s results side by side.</p>
          </Empty>
        </>
      )}
    </>
  );
}
