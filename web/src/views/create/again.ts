// Opens the form with a campaign's prompts, engine and settings.
import { useEffect, useState } from "react";
import { get } from "../../api/client.ts";
import { isObject } from "../../api/json.ts";
import { randomKey } from "../../api/session.ts";
import type { Campaign } from "../../api/types.ts";
import { replaceRoute, useRoute } from "../../route.ts";
import { blank, type Draft, replaceDraft, type Setting } from "./draft.ts";
import { fieldText, paramText } from "./values.ts";

type Values = Record<string, unknown>;

interface Resubmission {
  fields: Values & { params?: Values; sweep?: Values };
  input: { options: Values; again?: { options: Values }; appended?: unknown } | null;
}

/** It is far from the small ones that people choose, whose prompts would share seeds with its own. */
export const newSeed = () => String(1e6 + Math.floor(Math.random() * 999e6));

const settingsOf = (values: Values, textOf: typeof paramText) =>
  Object.entries(values).flatMap(([name, value]): Setting[] =>
    value === null ? [] : [{ key: randomKey(), name, value: textOf(name, value) }],
  );

function draftOf(campaign: Campaign, { fields, input }: Resubmission, starred: boolean): Draft {
  const { params: { json_schema, choices, ...params } = {}, sweep = {}, ...others } = fields;
  const isChained = "from" in fields && !starred;
  const made = { ...input?.again?.options, ...input?.options };
  // A template can make the prompts anew if one made them all, of columns that they still have.
  const template = input?.appended || made.from ? undefined : made.template;
  const ofChain = Object.keys(made).filter(() => !isChained && "from" in fields);
  const isList = Array.isArray(choices) && choices.every((choice) => typeof choice === "string");
  const given = { template, ...others, ...(isList && { choices }), ...(isObject(json_schema) && { json_schema }) };
  const values = Object.fromEntries(
    Object.entries(given).flatMap(([key, value]) =>
      value === undefined || ofChain.includes(key) ? [] : [[key, fieldText(key, value)]],
    ),
  );
  if (values.name) values.name = `${values.name.replace(/, again$/, "")}, again`;
  const { counts } = campaign;
  // An update cancels what its predecessor has left, so that takes a decision.
  const update = starred || counts.pending + counts.running > 0 ? "" : campaign.id;
  return {
    ...blank,
    stamp: randomKey(),
    source: isChained ? "from" : "again",
    original: { id: campaign.id, starred, values, attach: made.attach },
    engine: (["server", "command", "script"] as const).find((kind) => kind in fields) ?? "model",
    params: settingsOf({ ...params, ...(!isList && { choices: choices ?? null }) }, paramText),
    sweep: settingsOf(isChained ? sweep : {}, (_, swept) => JSON.stringify(swept)),
    values: { ...values, update },
  };
}

/** Follows an address such as #/new?again=c3&starred=true&seeds=new, which then becomes #/new so that a reload keeps edits. */
export function useAgain() {
  const { query } = useRoute();
  const [failed, setFailed] = useState<{ query: URLSearchParams; error: Error }>();
  useEffect(() => {
    const id = query.get("again");
    if (!id) return;
    const stop = new AbortController();
    const path = `/campaigns/${encodeURIComponent(id)}`;
    Promise.all([get<Campaign>(path, stop.signal), get<Resubmission>(`${path}/submission`, stop.signal)])
      .then(([campaign, submission]) => {
        const form = draftOf(campaign, submission, query.get("starred") === "true");
        if (query.get("seeds") === "new") form.values.seed = newSeed();
        replaceDraft(form);
        replaceRoute("#/new");
      })
      .catch((error: Error) => stop.signal.aborted || setFailed({ query, error }));
    return () => stop.abort();
  }, [query]);
  return { isLoading: query.has("again"), error: failed?.query === query ? failed.error : null };
}
