import { Lock, Play } from "lucide-react";
import { useLiveCampaigns } from "../../api/campaigns.ts";
import { type Field as SubmissionField, useSubmissionFields } from "../../api/fields.ts";
import { live, newestFirst } from "../../api/live.ts";
import { useIsOwner } from "../../api/session.ts";
import { useSubmissions } from "../../api/submissions.ts";
import { countOf } from "../../format.ts";
import { Card } from "../../parts/Card.tsx";
import { Empty } from "../../parts/Empty.tsx";
import { Message, Problem } from "../../parts/Message.tsx";
import { useTitle } from "../../route.ts";
import { Download } from "../Submissions.tsx";
import { anyEngineKeys } from "./draft.ts";
import { EngineCard } from "./EngineCard.tsx";
import { Choice, Field, FurtherFields } from "./Field.tsx";
import { FormContext, faultsIn } from "./form.ts";
import { errorInFormWords } from "./labels.ts";
import { PreviewCard } from "./PreviewCard.tsx";
import { PromptSource } from "./PromptSource.tsx";
import { usePreview } from "./usePreview.ts";
import { useSubmit } from "./useSubmit.ts";

const furtherProps = {
  seed: { placeholder: "0" },
  chunk_size: { placeholder: "1 to 32" },
  max_attempts: { placeholder: "3" },
  prompt_timeout: { placeholder: "30m" },
  load_timeout: { placeholder: "30m" },
  update: { list: "campaigns", placeholder: "Its id, such as c3" },
};

function OwnDownload({ keyOf }: { keyOf: () => string }) {
  const submission = useSubmissions(true).find(({ idempotency_key }) => idempotency_key === keyOf());
  if (!submission) return null;
  return (
    <Message text={`the campaign starts once ${submission.model} is downloaded, also if you leave this page.`}>
      <Download submission={submission} />
    </Message>
  );
}

function EarlierCampaigns() {
  return (
    <datalist id="campaigns">
      {Object.values(useLiveCampaigns())
        .sort(newestFirst)
        .map(({ id, name }) => (
          <option key={id} value={id} label={name} />
        ))}
    </datalist>
  );
}

function Form({ fields }: { fields: SubmissionField[] }) {
  const { upload, isReady, ...reading } = usePreview(fields);
  const submit = useSubmit(fields);
  const pools = Object.values(live.useValue().pool);
  const usual = pools.find((pool) => pool.default);
  const others = pools.filter((pool) => pool !== usual).map(({ name }): [string, string] => [name, name]);
  return (
    <FormContext value={{ fields, faults: faultsIn(reading.error, submit.error) }}>
      <form
        className="columns from-top"
        onSubmit={(event) => {
          event.preventDefault();
          if (isReady && !submit.isPending) submit.start(upload);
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
              <Field name="name" placeholder="The engine’s" />
              <Choice name="pool" options={[["", usual ? `${usual.name} (default)` : "Choose one"], ...others]} />
            </div>
            <div className="fields">
              <Field name="pilot" placeholder="A sample first, such as 50" />
              <Field name="max_gpu_hours" placeholder="No limit" />
            </div>
            <FurtherFields
              title="Further options"
              isReading={false}
              except={["name", "pool", "pilot", "max_gpu_hours", ...anyEngineKeys]}
              props={furtherProps}
            />
            <Problem error={errorInFormWords(fields, submit.error)} />
            {submit.isPending && <OwnDownload keyOf={submit.key} />}
            <button type="submit" className="primary large" disabled={!isReady || submit.isPending}>
              <Play />{" "}
              {submit.isPending
                ? "Submitting…"
                : `Run ${reading.preview ? countOf(reading.preview.count, "prompt") : "the prompts"}`}
            </button>
          </Card>
        </div>
        <EarlierCampaigns />
      </form>
    </FormContext>
  );
}

function FormOfServer() {
  const { data, error } = useSubmissionFields();
  return data ? <Form fields={data} /> : <Problem error={error} />;
}

export function NewCampaign() {
  useTitle("New campaign");
  return (
    <>
      <h1>New campaign</h1>
      {useIsOwner() ? <FormOfServer /> : <Empty icon={Lock} title="This browser is signed in read-only" />}
    </>
  );
}
