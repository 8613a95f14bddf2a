import { Columns2, Layers, Plus, SearchX } from "lucide-react";
import {
  engineOf,
  unfinished,
  useFoundCampaigns,
  useListVersion,
  useLiveCampaigns,
  useTotals,
  whyWaiting,
} from "../api/campaigns.ts";
import { live } from "../api/live.ts";
import { useJson, useWithOlder } from "../api/queries.ts";
import { useIsOwner } from "../api/session.ts";
import { useSubmissions } from "../api/submissions.ts";
import type { Campaign, Totals as Sums } from "../api/types.ts";
import { ago, capitalised, countOf, duration, energy, number, percent, rate, unknown } from "../format.ts";
import { Badge } from "../parts/Badge.tsx";
import { Bar, sharesOf } from "../parts/Bar.tsx";
import { Command } from "../parts/Command.tsx";
import { Empty } from "../parts/Empty.tsx";
import { Facts, Stats } from "../parts/Facts.tsx";
import { FlagCounts } from "../parts/Flags.tsx";
import { firstLine, Problem, Sentence } from "../parts/Message.tsx";
import { SearchBox } from "../parts/SearchBox.tsx";
import { hrefWith, replaceRoute, useRoute, useTitle, withQuery } from "../route.ts";
import { useSettled } from "../timing.ts";
import { LatestImages } from "./LatestImages.tsx";
import { Submissions } from "./Submissions.tsx";

const states = ["active", "blocked", "paused", "done", "failed", "cancelled"];

function Totals() {
  // The stream tells of every unfinished campaign.
  const campaigns = Object.values(useLiveCampaigns());
  const { counts, joules, campaigns: count } = useTotals();
  const sum = (values: (number | null | undefined)[]) =>
    values.reduce<number | null>((total, value) => (value == null ? total : (total ?? 0) + value), null);
  const active = campaigns.filter((campaign) => campaign.state === "active");
  const pools = Object.values(live.useValue().pool);
  const blocked = campaigns.filter((campaign) => campaign.state === "blocked").length;
  const stats = [
    {
      label: "Active campaigns",
      value: number(active.length),
      note: `of ${number(count)}, ${blocked ? `and ${blocked} blocked` : "none blocked"}`,
    },
    {
      label: "Prompts done",
      value: number(counts.done),
      note: `${number(counts.pending + counts.running)} to go`,
    },
    { label: "Rate", value: rate(sum(active.map((campaign) => campaign.rate))), note: "of the active campaigns" },
    {
      label: "Jobs running",
      value: number(sum(pools.map((pool) => pool.jobs.running))),
      note: `${number(sum(pools.map((pool) => pool.jobs.queued)))} queued`,
    },
    {
      label: "Energy",
      value: energy(joules),
      note: "used by GPUs",
      isOptional: true,
    },
  ];
  return <Stats stats={stats} />;
}

function Row({ campaign, now, hasStrip }: { campaign: Campaign; now: number; hasStrip: boolean }) {
  const { id, counts, state } = campaign;
  const waiting = whyWaiting(campaign);
  return (
    <li className="campaign-row">
      <div className="stack tight">
        <div className="row unbroken">
          <a className="cover" href={`#/campaigns/${id}`}>
            {campaign.name}
          </a>
          <Badge state={state} />
        </div>
        <p className="muted small clamped">
          {id} {campaign.from && `from ${campaign.from}`} · {ago(campaign.created_at, now)} · {engineOf(campaign)}
        </p>
      </div>
      <div className="stack tight">
        <div className="row spread small">
          <span>
            <b>{number(counts.done)}</b> <span className="muted">of {number(counts.total)}</span>
            {counts.failed > 0 && <span className="bad"> · {number(counts.failed)} failed</span>}
            {campaign.lost_results.count > 0 && (
              <span className="bad">, {number(campaign.lost_results.count)} with lost files</span>
            )}
          </span>
          <b>{percent(counts.done, counts.total)}</b>
        </div>
        <Bar shares={sharesOf(counts)} />
        <FlagCounts campaign={campaign} />
      </div>
      <Facts
        facts={[
          ["Rate", state === "active" || unfinished(campaign) === 0 ? rate(campaign.rate) : unknown],
          ["Time left", duration(campaign.seconds_left)],
          ["Energy", energy(campaign.energy.joules)],
        ]}
      />
      {waiting && (
        <p className={`why small ${campaign.block_reason !== null ? "bad" : "muted"}`}>
          <Sentence text={firstLine(waiting)} />
        </p>
      )}
      {hasStrip && <LatestImages campaign={campaign} />}
    </li>
  );
}

function Welcome() {
  return (
    <div className="card">
      <Empty icon={Layers} title="No campaigns yet">
        <p>A campaign is a list of prompts and a model. Put one prompt on each line of a file, and run:</p>
        <Command line="promptherd run prompts.txt --model HuggingFaceTB/SmolLM2-135M-Instruct --out answers/" />
        {useIsOwner() && (
          <a className="button primary" href="#/new">
            <Plus /> Or start one here
          </a>
        )}
      </Empty>
    </div>
  );
}

/** The campaigns that the address asks for, unfinished ones first. The server searches, since the stream has only some. */
function useShown() {
  const { query } = useRoute();
  const state = states.find((name) => name === query.get("state")) ?? "";
  const text = useSettled(query.get("text") ?? "", 200).trim();
  const isFiltered = state !== "" || text !== "";
  const totals = useTotals();
  const all = useWithOlder("/campaigns", useLiveCampaigns(), totals.stamp);
  const found = useFoundCampaigns({ state, text, limit: 50 }, isFiltered);
  const sums = useJson<Sums>(isFiltered ? withQuery("/totals", { state, text }) : null, { version: useListVersion() });
  const items = isFiltered ? found.items.filter((campaign) => !state || campaign.state === state) : all.items;
  return {
    state,
    shown: items.toSorted((a, b) => Math.sign(unfinished(b)) - Math.sign(unfinished(a))),
    tally: sums.data && `${number(sums.data.campaigns)} of ${countOf(totals.campaigns, "campaign")}`,
    isNone: isFiltered && found.isKnown && items.length === 0,
    error: isFiltered ? found.error : null,
    showOlder: isFiltered ? found.showOlder : all.items.length < totals.campaigns && all.showOlder,
  };
}

export function Campaigns() {
  useTitle("Campaigns");
  const { state, shown, tally, isNone, error, showOlder } = useShown();
  const submissions = useSubmissions();
  const { now } = live.useValue();
  if (Object.keys(useLiveCampaigns()).length === 0) {
    return (
      <>
        <h1>Campaigns</h1>
        {submissions.length === 0 ? <Welcome /> : <Submissions submissions={submissions} />}
      </>
    );
  }
  return (
    <>
      <header className="row spread">
        <h1>Campaigns</h1>
        <div className="row filters">
          <SearchBox label="Search campaigns" />
          <select
            aria-label="State"
            value={state}
            onChange={(event) => replaceRoute(hrefWith({ state: event.target.value }))}
          >
            <option value="">Every state</option>
            {states.map((name) => (
              <option key={name} value={name}>
                {capitalised(name)}
              </option>
            ))}
          </select>
        </div>
        <a className="button beside-title" href="#/compare">
          <Columns2 /> Compare
        </a>
      </header>
      <div className="card">
        <Totals />
      </div>
      <Submissions submissions={submissions} />
      <Problem error={error} />
      {tally && !isNone && (
        <p className="muted" aria-live="polite">
          {tally}
        </p>
      )}
      {isNone && <Empty icon={SearchX} title="No campaign matches" />}
      {shown.length > 0 && (
        <ul className="card list">
          {shown.map((campaign, place) => (
            <Row key={campaign.id} campaign={campaign} now={now} hasStrip={place < 4 && campaign.counts.done > 0} />
          ))}
        </ul>
      )}
      {showOlder && (
        <button type="button" className="centred" onClick={showOlder}>
          Show older campaigns
        </button>
      )}
    </>
  );
}
