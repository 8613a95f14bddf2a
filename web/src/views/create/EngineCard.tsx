import { useLiveCampaigns } from "../../api/campaigns.ts";
import { live, newestFirst } from "../../api/live.ts";
import { Card } from "../../parts/Card.tsx";
import { draft, edit, engineKeysOf, poolOf } from "./draft.ts";
import { Field, LongField, Section } from "./Field.tsx";
import { useForm } from "./form.ts";
import { labelOf } from "./labels.ts";
import { SettingRows } from "./SettingRows.tsx";

const engines = ["model", "server", "command", "script"] as const;

const firstModels = ["HuggingFaceTB/SmolLM2-135M-Instruct", "stabilityai/stable-diffusion-xl-base-1.0"];

export function EngineCard() {
  const form = draft.useValue();
  const { engine } = form;
  const pool = poolOf(form, live.useValue().pool);
  const keys = engineKeysOf(form, pool);
  const { fields } = useForm();
  const earlier = Object.values(useLiveCampaigns()).sort(newestFirst);
  const used = earlier.flatMap((campaign) => campaign[engine] ?? []);
  return (
    <Card title="Engine">
      <div className="segments wrapped">
        {engines.map((kind) => (
          <button key={kind} type="button" aria-pressed={engine === kind} onClick={() => edit({ engine: kind })}>
            {labelOf(fields, kind)}
          </button>
        ))}
      </div>
      {engine === "model" && (
        <div className="fields model">
          <Field name="model" list="engines" placeholder="A name on the Hugging Face Hub, or a folder" required />
          <Field name="engine" placeholder={`${pool?.engine ?? "builtin"} (default)`} />
        </div>
      )}
      {engine === "server" && (
        <>
          <Field name="server" list="engines" placeholder="my-server --host 127.0.0.1 --port {port}" required />
          <Field name="model" placeholder="Only if the command has {model}" />
        </>
      )}
      {engine === "command" && <Field name="command" list="engines" placeholder="python3 my_engine.py" required />}
      {engine === "script" && (
        <div className="fields">
          <Field name="script" list="engines" placeholder="python3 run.py" required />
          <Field name="outputs" placeholder="image_{job_id}_{n}.png" required />
        </div>
      )}
      {keys.includes("cwd") && (
        <div className="fields">
          <Field name="cwd" placeholder="An absolute path on the server" />
          <Field name="inputs" placeholder="weights/, words.txt" />
        </div>
      )}
      {keys.includes("engine_arg") && <Field name="engine_arg" placeholder="--max-model-len 4096" />}
      <div className="fields narrow">
        <Field name="task" placeholder="The engine’s" />
        {keys.includes("gpus_per_engine") && (
          <Field name="gpus_per_engine" placeholder={String(pool?.gpus_per_engine ?? 1)} />
        )}
        {keys.includes("concurrency") && <Field name="concurrency" placeholder="Found out" />}
      </div>
      {keys.includes("json_schema") && (
        <Section title="The shape of the answers" keys={["choices", "json_schema"]}>
          <Field name="choices" placeholder="yes, no" />
          <LongField name="json_schema" rows={4} placeholder='{"type": "object", "properties": {…}}' />
        </Section>
      )}
      <datalist id="engines">
        {[...new Set(engine === "model" ? [...used, ...firstModels] : used)].map((value) => (
          <option key={value} value={value} />
        ))}
      </datalist>
      <SettingRows list="params" />
    </Card>
  );
}
