import { engineOf, unfinished, useCampaign } from "../../api/campaigns.ts";
import { live, newestFirst } from "../../api/live.ts";
import { type Page, useJson } from "../../api/queries.ts";
import type { Campaign, Job } from "../../api/types.ts";
import { countOf, duration, energy, number, percent, rate, secondsBetween, unknown } from "../../format.ts";
import { Badge } from "../../parts/Badge.tsx";
import { Bar, Legend, sharesOf } from "../../parts/Bar.tsx";
import { Card } from "../../parts/Card.tsx";
import { Stats } from "../../parts/Facts.tsx";
import { FlagCounts } from "../../parts/Flags.tsx";
import { Problem } from "../../parts/Message.tsx";
import { hrefWith, useRoute, useTitle } from "../../route.ts";
import { Timeline } from "../cluster/Timeline.tsx";
import { Results } from "../results/Results.tsx";
import { Actions, Retry } from "./Actions.tsx";
import { Causes } from "./Causes.tsx";
import { ChunkMap } from "./ChunkMap.tsx";
import { LostFiles, RefusedLines } from "./FailedPrompts.tsx";
import { ForecastCard } from "./ForecastCard.tsx";
import { Origins } from "./Origins.tsx";
import { Report } from "./Report.tsx";
import { Settings } from "./Settings.tsx";
import { Stages } from "./Stages.tsx";
import { ThroughputChart } from "./ThroughputChart.tsx";
import { Waiting } from "./Waiting.tsx";

function energyNote(figures: Campaign["energy"]): string {
  if (figures.joules_per_image != null) return `${energy(figures.joules_per_image)} per image`;
  if (figures.joules_per_thousand_tokens != null)
    return `${energy(figures.joules_per_thousand_tokens)} per 1,000 tokens`;
  return figures.joules == null ? "no GPU has reported any" : "used by GPUs";
}

function gpuStats({ gpu_hours: { allocated, computing }, max_gpu_hours: budget }: Campaign) {
  // Both are 0 on a CPU.
  const isUsed = allocated + computing > 0;
  return [
    {
      label: "GPU time allocated",
      value: isUsed ? duration(3600 * allocated) : unknown,
      note: `${duration(3600 * computing)} computing`,
      isOptional: true,
    },
    {
      label: "Budget",
      value: budget === null ? unknown : `${number(budget)} h`,
      note: isUsed && budget ? `of GPU time, ${percent(allocated, budget)} spent` : "of GPU time",
      isOptional: true,
    },
  ];
}

function Progress({ campaign }: { campaign: Campaign }) {
  const { counts, state, created_at } = campaign;
  const { now } = live.useValue();
  const isOver = unfinished(campaign) === 0;
  const elapsed = duration(Math.max(secondsBetween(created_at, isOver ? campaign.progressed_at : now), 0));
  const stats = [
    {
      label: "Progress",
      value: percent(counts.done, counts.total),
      note: `${number(counts.done)} of ${countOf(counts.total, "prompt")}`,
    },
    {
      label: "Rate",
      value: isOver || state === "active" ? rate(campaign.rate) : unknown,
      note: isOver ? "at the end" : `with ${countOf(campaign.workers, "worker")}`,
    },
    isOver
      ? { label: "Took", value: elapsed, note: "from submission" }
      : { label: "Time left", value: duration(campaign.seconds_left), note: `${elapsed} so far` },
    { label: "Energy", value: energy(campaign.energy.joules), note: energyNote(campaign.energy) },
    ...gpuStats(campaign),
  ];
  return (
    <section className="card stack" aria-label="Progress">
      <Stats stats={stats} />
      <div className="stack tight">
        <Bar shares={sharesOf(counts)} />
        <div className="row spread">
          <Legend shares={sharesOf(counts)} />
          <Retry campaign={campaign} />
        </div>
      </div>
      <FlagCounts campaign={campaign} isExplained />
      <Origins campaign={campaign} />
      {campaign.piloting && !isOver && campaign.pause_reason !== "pilot" && (
        <p>
          {state === "active"
            ? "Only the pilot’s sample runs for now. A forecast follows."
            : "To go on ends the pilot, and runs all prompts."}
        </p>
      )}
      <Waiting campaign={campaign} />
      <LostFiles campaign={campaign} />
      {campaign.refused > 0 && <RefusedLines campaign={campaign} />}
    </section>
  );
}

function Jobs({ campaign }: { campaign: Campaign }) {
  const told = live.useValue().job;
  const { data, error } = useJson<Page<Job>>(`/jobs?campaign=${campaign.id}`, { version: campaign.workers });
  if (!data) return <Problem error={error} />;
  return (
    <Card title="Jobs that were handed its prompts">
      {data.items.length === 0 ? (
        <p className="muted">None so far.</p>
      ) : (
        <Timeline jobs={data.items.map((job) => told[job.id] ?? job).sort(newestFirst)} />
      )}
    </Card>
  );
}

function Tabs({ campaign }: { campaign: Campaign }) {
  const tab = useRoute().query.get("tab");
  const link = (name: string | null) => ({ href: hrefWith({ tab: name }), "aria-current": tab === name || undefined });
  const tabs = (
    <nav className="segments" aria-label="Parts of the campaign">
      <a {...link(null)}>Results</a>
      <a {...link("failures")}>
        Failures {campaign.counts.failed > 0 && <span className="count">{number(campaign.counts.failed)}</span>}
      </a>
      <a {...link("jobs")}>Jobs</a>
      <a {...link("settings")}>Settings</a>
      <a {...link("report")}>Report</a>
    </nav>
  );
  return (
    <div className="tabbed">
      {tabs}
      {tab === null && <Results campaign={campaign} />}
      {tab === "failures" && (
        <Card title="Failures by cause">
          <Causes campaign={campaign} />
        </Card>
      )}
      {tab === "jobs" && <Jobs campaign={campaign} />}
      {tab === "settings" && <Settings campaign={campaign} />}
      {tab === "report" && <Report campaign={campaign} />}
    </div>
  );
}

export function CampaignView({ id }: { id: string }) {
  const { campaign, error } = useCampaign(id);
  useTitle(campaign ? `${percent(campaign.counts.done, campaign.counts.total)} ${id} ${campaign.name}` : id);
  if (!campaign) return <Problem error={error} />;
  return (
    <>
      <header className="row spread">
        <div className="heading">
          <div className="row">
            <h1>{campaign.name}</h1>
            <Badge state={campaign.state} />
          </div>
          <p className="muted clamped" title={engineOf(campaign)}>
            {campaign.id} · {engineOf(campaign)}
          </p>
        </div>
        <Actions campaign={campaign} />
      </header>
      <Progress campaign={campaign} />
      {campaign.pause_reason === "pilot" && <ForecastCard campaign={campaign} />}
      <Stages campaign={campaign} />
      <div className="columns">
        <ChunkMap campaign={campaign} />
        <ThroughputChart campaign={campaign} />
      </div>
      <Tabs campaign={campaign} />
    </>
  );
}
