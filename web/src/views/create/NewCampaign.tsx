import { Eraser, Lock, Play, Undo2 } from "lucide-react";
import { useLiveCampaigns } from "../../api/campaigns.ts";
import { type Field as SubmissionField, useSubmissionFields } from "../../api/fields.ts";
import { live, newestFirst } from "../../api/live.ts";
import { useIsOwner } from "../../api/session.ts";
import { countOf } from "../../format.ts";
import { Card } from "../../parts/Card.tsx";
import { Empty } from "../../parts/Empty.tsx";
import { Problem } from "../../parts/Message.tsx";
import { useTitle } from "../../route.ts";
import { useAgain } from "./again.ts";
import { submissionOf } from "./body.ts";
import { anyEngineKeys, blank, draft, isBlank, replaceDraft, setAside } from "./draft.ts";
import { EngineCard } from "./EngineCard.tsx";
import { Choice, Field, FurtherFields } from "./Field.tsx";
import { FormContext, faultOf } from "./form.ts";
import { PreviewCard, Refused } from "./PreviewCard.tsx";
import { PromptSource } from "./PromptSource.tsx";
import { Reuse, withoutIdleUpdate } from "./Reuse.tsx";
import { usePreview } from "./usePreview.ts";
import { useSubmit } from "./useSubmit.ts";
import { Waiting } from "./Waiting.tsx";

const furtherProps = {
  seed: { placeholder: "0" },
  chunk_size: { placeholder: "1 to 32" },
  max_attempts: { placeholder: "3" },
  prompt_timeout: { placeholder: "30m" },
  load_timeout: { placeholder: "30m" },
  update: { list: "campaigns", placeholder: "Its id, such as c3" },
};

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
  const form = draft.useValue();
  const { upload, isReady, preview, error, isReading, columns } = usePreview(fields);
  const submit = useSubmit(fields, upload?.id, (body) => withoutIdleUpdate(body, form));
  const misread = error ? faultOf(fields, error) : undefined;
  const pools = Object.values(live.useValue().pool);
  const usual = pools.find((pool) => pool.default);
  const others = pools.filter((pool) => pool !== usual).map(({ name }): [string, string] => [name, name]);
  return (
    <FormContext value={{ fields, faults: [misread, submit.failure].flatMap((fault) => fault?.faults ?? []) }}>
      <form
        className="columns from-top"
        onSubmit={(event) => {
          event.preventDefault();
          if (isReady && !submit.isPending) submit.start();
        }}
      >
        <div className="stack loose">
          <PromptSource preview={preview} upload={upload} columns={columns} />
          <PreviewCard preview={preview} error={misread?.message} isReading={isReading} />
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
              except={[
                "name",
                "pool",
                "pilot",
                "max_gpu_hours",
                ...anyEngineKeys,
                ...(form.original ? ["update"] : []),
              ]}
              props={furtherProps}
              ownKeys={["notify.command", "notify.url"]}
            >
              <Field name="notify.command" placeholder="Runs when it ends or blocks" />
              <Field name="notify.url" placeholder="Is told when it ends or blocks" />
            </FurtherFields>
            {form.original && (
              <Reuse original={form.original} body={isReady ? submissionOf(form, fields, upload?.id) : null} />
            )}
            <Refused text={submit.failure?.message} />
            <Waiting />
            <button type="submit" className="primary large" disabled={!isReady || submit.isPending}>
              <Play />{" "}
              {submit.isPending ? "Submitting…" : `Run ${preview ? countOf(preview.count, "prompt") : "the prompts"}`}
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
  const again = useAgain();
  return data && !again.isLoading ? <Form fields={data} /> : <Problem error={error ?? again.error} />;
}

function DraftActions() {
  const { form: earlier } = setAside.useValue();
  const isEmpty = isBlank(draft.useValue());
  return (
    <div className="row draft-actions">
      {earlier && (
        <button type="button" className="quiet" onClick={() => replaceDraft(earlier)}>
          <Undo2 /> Bring back the earlier draft
        </button>
      )}
      {!isEmpty && (
        <button type="button" className="quiet" onClick={() => replaceDraft(blank)}>
          <Eraser /> Clear the form
        </button>
      )}
    </div>
  );
}

export function NewCampaign() {
  const isOwner = useIsOwner();
  const { original } = draft.useValue();
  const title = isOwner && original ? `Run ${original.id} again` : "New campaign";
  useTitle(title);
  return (
    <>
      <header className="row spread">
        <h1>{title}</h1>
        {isOwner && <DraftActions />}
      </header>
      {isOwner ? <FormOfServer /> : <Empty icon={Lock} title="This browser is signed in read-only" />}
    </>
  );
}
