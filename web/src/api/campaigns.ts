// Reading and steering campaigns.
import { useRef } from "react";
import type { Query } from "../route.ts";
import { createStore } from "../store.ts";
import { post, queries, request } from "./client.ts";
import { live } from "./live.ts";
import { type Page, useJson, usePages, useRefetch } from "./queries.ts";
import type { Campaign, Failure, PromptState } from "./types.ts";

/** In the order in which a bar shows them. */
export const promptStates: PromptState[] = ["done", "failed", "cancelled", "running", "pending"];

// The stream may be a moment behind the reply to an action. Null stands for a campaign that was deleted.
const replies = createStore<Record<string, Campaign | null>>({});

function noteReply(id: string, campaign: Campaign | null): void {
  replies.set({ ...replies.get(), [id]: campaign });
  setTimeout(() => {
    const { [id]: latest, ...others } = replies.get();
    if (latest === campaign) replies.set(others);
  }, 2000);
}

export function useLiveCampaigns(): Record<string, Campaign> {
  const all = Object.entries({ ...live.useValue().campaign, ...replies.useValue() });
  return Object.fromEntries(all.flatMap(([id, campaign]) => (campaign ? [[id, campaign]] : [])));
}

/** Of all campaigns, also those that the stream does not tell of. */
export const useTotals = () => live.useValue().totals;

export function useCampaign(id: string) {
  const told = useLiveCampaigns()[id];
  const isDeleted = replies.useValue()[id] === null;
  const path = told || isDeleted ? null : `/campaigns/${encodeURIComponent(id)}`;
  const old = useJson<Campaign>(path, { version: useTotals().stamp });
  // An old campaign leaves the stream when it ends, and its page must not blink until it has been fetched.
  const last = useRef(told);
  if (told) last.current = told;
  else if (!old.isFetching) last.current = old.error ? undefined : old.data;
  return { campaign: last.current, error: old.error };
}

/** Changes whenever a campaign may have entered or left a filter. */
export function useListVersion(): string {
  const { campaign, totals } = live.useValue();
  const states = Object.values(campaign).map((one) => [one.id, one.state, isInTrouble(one)]);
  return `${totals.stamp} ${states}`;
}

/** The campaigns that the server finds among all of them, newest first, each as fresh as the stream has it. */
export function useFoundCampaigns(filter: Query, enabled = true) {
  const told = useLiveCampaigns();
  const { pages, items } = usePages<Campaign>("/campaigns", filter, enabled);
  useRefetch(pages, useListVersion(), enabled);
  return {
    items: items.map((campaign) => told[campaign.id] ?? campaign),
    isKnown: pages.isSuccess && !pages.isPlaceholderData,
    error: pages.error,
    showOlder: pages.hasNextPage ? () => pages.fetchNextPage() : null,
  };
}

export function useFailures(campaign: Campaign, limit = 20) {
  const isOver = unfinished(campaign) === 0;
  return useJson<Page<Failure>>(`/campaigns/${campaign.id}/failures?limit=${limit}`, {
    version: isOver ? progressOf(campaign) : `${campaign.state} ${campaign.counts.failed > 0}`,
    every: !isOver && 5000,
  });
}

type Steering = "pause" | "resume" | "cancel" | "retry" | "engine-check";

export async function steer(id: string, action: Steering, body: object = {}): Promise<Campaign> {
  const campaign = await post<Campaign>(`/campaigns/${id}/${action}`, body);
  noteReply(id, campaign);
  return campaign;
}

export async function deleteCampaign(id: string): Promise<void> {
  await request(`/campaigns/${id}`, { method: "DELETE" });
  noteReply(id, null);
  queries.invalidateQueries({ queryKey: ["/campaigns"] });
}

export async function submitCampaign(body: object, key: string): Promise<Campaign> {
  const campaign = await post<Campaign>("/campaigns", body, { "Idempotency-Key": key });
  noteReply(campaign.id, campaign);
  return campaign;
}

export const unfinished = ({ counts }: Campaign) => counts.pending + counts.running;

/** What answers its prompts, as in "Qwen/Qwen3-32B · vllm · 4 GPUs for each engine". */
export function engineOf({ model, engine, server, command, script, gpus_per_engine: gpus }: Campaign): string {
  const parts = [model, engine !== "builtin" && engine, server, command, script];
  return [...parts, gpus > 1 && `${gpus} GPUs for each engine`].filter(Boolean).join(" · ");
}

/** Why it is not getting on, or null. */
export function whyWaiting({ state, waiting, pause_reason }: Campaign): string | null {
  if (state !== "paused") return waiting;
  return `it is paused${pause_reason === "update" ? ", since a later campaign updates it" : ""}; ${waiting}`;
}

/** Prompts in flight may also spend the budget of one that a person has paused. */
export const needsBudget = ({ state, pause_reason, gpu_hours, max_gpu_hours }: Campaign) =>
  state === "paused" && max_gpu_hours !== null && (pause_reason === "budget" || gpu_hours.allocated >= max_gpu_hours);

/** Changes whenever a prompt does. */
export const progressOf = (campaign: Campaign) => JSON.stringify([campaign.counts, campaign.progressed_at]);

export const isInTrouble = (campaign: Campaign) =>
  campaign.counts.failed > 0 ||
  campaign.block_reason !== null ||
  (unfinished(campaign) > 0 && campaign.excluded_hosts.length > 0);
