import { useMutation } from "@tanstack/react-query";
import { Lock, Play } from "lucide-react";
import { useRef } from "react";
import { submitCampaign } from "../../api/campaigns.ts";
import { live } from "../../api/live.ts";
import { useJson } from "../../api/queries.ts";
import { randomKey, useIsOwner } from "../../api/session.ts";
import type { Page, Pull } from "../../api/types.ts";
import { bytes, countOf } from "../../format.ts";
import { Card } from "../../parts/Card.tsx";
import { Empty } from "../../parts/Empty.tsx";
import { Message, Problem } from "../../parts/Message.tsx";
import { toast } from "../../parts/Toasts.tsx";
import { useTitle } from "../../route.ts";
import { clearDraft, draft, submissionOf } from "./draft.ts";
import { EngineCard } from "./EngineCard.tsx";
import { Choice, Field } from "./Field.tsx";
import { errorInFormWords, inFormWords, labels } from "./labels.ts";
import { PreviewCard } from "./PreviewCard.tsx";
import { PromptSource } from "./PromptSource.tsx";
import { usePreview } from "./usePreview.ts";

function Downloads() {
  const { data } = useJson<Page<Pull>>("/pulls", { every: 1000 });
  return data?.items.map(({ model, bytes_done, bytes_total }) => (
    <Message
      key={model}
      text={`downloading ${model}: ${bytes(bytes_done)} of ${bytes(bytes_total)}. The campaign starts afterwards.`}
    />
  ));
}

function Form() {
  const { upload, ...reading } = usePreview();
  const pools = Object.values(live.useValue().pool);
  const usual = pools.find((pool) => pool.default);
  const others = pools.filter((pool) => pool !== usual).map(({ name }): [string, string] => [name, name]);
  // The same submission keeps its key, so that trying again after a lost reply makes no second campaign.
  const last = useRef({ body: "", key: "" });
  const submit = useMutation({
    mutationFn(body: object) {
      if (last.current.body !== JSON.stringify(body)) last.current = { body: JSON.stringify(body), key: randomKey() };
      return submitCampaign(body, last.current.key);
    },
    onSuccess(campaign) {
      clearDraft();
      for (const notice of campaign.notices ?? []) toast(inFormWords(notice));
      location.hash = `#/campaigns/${campaign.id}`;
    },
  });
  return (
    <form
      className="columns from-top"
      onSubmit={(event) => {
        event.preventDefault();
        if (upload && !submit.isPending) submit.mutate(submissionOf(draft.get(), upload));
      }}
    >
      <div className="stack loose">
        <PromptSource preview={reading.preview} />
        <PreviewCard {...reading} />
      </div>
      <div className="stack loose">
        <EngineCard />
        <Card title="Run">
          <div className="fields">
            <Field field="name" label="Name" placeholder="The engine’s" />
            <Choice
              field="pool"
              label={labels.pool}
              options={[["", usual ? `${usual.name} (default)` : "Choose one"], ...others]}
            />
          </div>
          <details className="more">
            <summary>Seed, chunks and attempts</summary>
            <div className="fields">
              <Field field="seed" label={labels.seed} inputMode="numeric" placeholder="0" />
              <Field field="chunk_size" label={labels["chunk-size"]} inputMode="numeric" placeholder="1 to 32" />
              <Field field="max_attempts" label="Attempts for each prompt" inputMode="numeric" placeholder="3" />
            </div>
          </details>
          <Problem error={errorInFormWords(submit.error)} />
          {submit.isPending && <Downloads />}
          <button type="submit" className="primary large" disabled={!upload || submit.isPending}>
            <Play />{" "}
            {submit.isPending
              ? "Submitting…"
              : `Run ${reading.preview ? countOf(reading.preview.count, "prompt") : "the prompts"}`}
          </button>
        </Card>
      </div>
    </form>
  );
}

export function NewCampaign() {
  useTitle("New campaign");
  return (
    <>
      <h1>New campaign</h1>
      {useIsOwner() ? <Form /> : <Empty icon={Lock} title="This browser is signed in read-only" />}
    </>
  );
}
