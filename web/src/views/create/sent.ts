// Submissions from the form, which are followed until their outcome is told: in any view, and after a reload.
import { submitCampaign } from "../../api/campaigns.ts";
import { get, queries } from "../../api/client.ts";
import { fieldsQuery } from "../../api/fields.ts";
import { Refusal } from "../../api/http.ts";
import { parseJson } from "../../api/json.ts";
import type { Page } from "../../api/queries.ts";
import { randomKey } from "../../api/session.ts";
import { listSubmissions } from "../../api/submissions.ts";
import type { Campaign } from "../../api/types.ts";
import { toast } from "../../parts/Toasts.tsx";
import { pause } from "../../timing.ts";
import { blank, type Draft, draft, replaceDraft, setAside, withoutPasted } from "./draft.ts";
import { type Fault, faultIn, faultOf } from "./form.ts";
import { createKeptStore } from "./kept.ts";
import { inFormWords } from "./labels.ts";

export interface Sent {
  /** Its Idempotency-Key, so that sending it again makes no second campaign. */
  key: string;
  body: string;
  form: Draft;
  /** Whether the server has listed it as waiting for a download. Then it goes on without this page. */
  isStored?: boolean;
  failure?: Fault;
  /** Whether the draft had been edited by the time of its failure. */
  isLate?: boolean;
}

export const sent = createKeptStore("submissions", { all: [] as Sent[] }, ({ all }) => ({
  all: all.map((each) => ({ ...each, form: withoutPasted(each.form) })),
}));

const waiting = (key: string) => sent.get().all.find((each) => each.key === key && !each.failure);

export const forget = (key: string) => sent.set({ all: sent.get().all.filter((each) => each.key !== key) });

const change = (key: string, changes: Partial<Sent>) =>
  sent.set({ all: sent.get().all.map((each) => (each.key === key ? { ...each, ...changes } : each)) });

export function goBackTo({ key, form }: Sent): void {
  change(key, { isLate: false });
  replaceDraft(form);
}

const isFormInSight = () => /^#\/new\b/.test(location.hash);

// The form has them, but after a reload another view may not.
const knownFields = () => queries.ensureQueryData(fieldsQuery).catch(() => []);

export const nameOf = ({ form: { engine, values } }: Sent) => values.name || values[engine];

async function succeed(key: string, campaign: Campaign): Promise<void> {
  const fields = await knownFields();
  for (const notice of campaign.notice_parts ?? []) toast(inFormWords(fields, notice));
  const submission = waiting(key);
  if (!submission) return;
  forget(key);
  const isCurrent = draft.get().stamp === submission.form.stamp;
  if (setAside.get().form?.stamp === submission.form.stamp) setAside.set({});
  if (isCurrent) draft.set(blank);
  if (isCurrent && isFormInSight()) location.hash = `#/campaigns/${campaign.id}`;
  else toast(`“${campaign.name}” has become the campaign ${campaign.id}.`);
}

/** They may cover the form's button, and the form tells of those failures itself. */
const dismissals: (() => void)[] = [];
addEventListener("hashchange", () => {
  if (isFormInSight()) for (const dismiss of dismissals.splice(0)) dismiss();
});

function fail(key: string, failure: Fault): void {
  const submission = waiting(key);
  if (!submission) return;
  change(key, { failure, isLate: draft.get().stamp !== submission.form.stamp });
  if (!isFormInSight()) dismissals.push(toast(`“${nameOf(submission)}” did not start: ${failure.message}`, true));
}

/** The requests that are under way, by key. Only such a reply has the server's notices. */
const asking = new Set<string>();
/** Those that broke off. The server may have the submission all the same, and a stored one outlasts its restart. */
const brokenOff = new Map<string, Error>();

async function ask({ key, body }: Sent): Promise<void> {
  asking.add(key);
  brokenOff.delete(key);
  try {
    await succeed(key, await submitCampaign(parseJson(body), key));
  } catch (error) {
    if (error instanceof Refusal && error.problem.status !== 503) fail(key, faultOf(await knownFields(), error));
    else brokenOff.set(key, error as Error);
  } finally {
    asking.delete(key);
  }
}

async function lookUp(submission: Sent): Promise<void> {
  const { key } = submission;
  const wasAsking = asking.has(key);
  const stored = (await listSubmissions()).find(({ idempotency_key }) => idempotency_key === key);
  if (stored && !submission.isStored) change(key, { isStored: true });
  if (wasAsking || asking.has(key)) return;
  if (stored?.error_parts) fail(key, faultIn(await knownFields(), stored.error_parts));
  if (stored) return void brokenOff.delete(key);
  const [campaign] = (await get<Page<Campaign>>(`/campaigns?idempotency_key=${key}`)).items;
  const error = brokenOff.get(key);
  if (campaign) await succeed(key, campaign);
  else if (error) fail(key, faultOf(await knownFields(), error));
  else if (submission.isStored) fail(key, { message: "the submission was withdrawn.", faults: [] });
  // The reload came before the server had stored it.
  else if (waiting(key) && !asking.has(key)) ask(submission);
}

async function follow(key: string): Promise<void> {
  for (let submission = waiting(key); submission; submission = waiting(key)) {
    await lookUp(submission).catch(() => {});
    await pause(1000);
  }
}

export function send(form: Draft, fields: object): void {
  const body = JSON.stringify(fields);
  const { all } = sent.get();
  const submission = { key: all.find((each) => each.body === body)?.key ?? randomKey(), body, form };
  if (waiting(submission.key)) return;
  const others = all.filter(({ key, failure, isLate }) => key !== submission.key && (!failure || isLate));
  sent.set({ all: [...others, submission] });
  ask(submission);
  pause(300).then(() => follow(submission.key));
}

for (const { key } of sent.get().all) follow(key);
