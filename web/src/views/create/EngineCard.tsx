import { useLiveCampaigns } from "../../api/campaigns.ts";
import { newestFirst } from "../../api/live.ts";
import { Card } from "../../parts/Card.tsx";
import { draft, edit } from "./draft.ts";
import { Field } from "./Field.tsx";
import { useForm } from "./form.ts";
import { labelOf } from "./labels.ts";
import { Params } from "./Params.tsx";

const engines = ["model", "command", "script"] as const;

const firstModels = ["HuggingFaceTB/SmolLM2-135M-Instruct", "stabilityai/stable-diffusion-xl-base-1.0"];

export function EngineCard() {
  const { engine } = draft.useValue();
  const { fields } = useForm();
  const earlier = Object.values(useLiveCampaigns()).sort(newestFirst);
  const used = earlier.flatMap((campaign) => campaign[engine] ?? []);
  return (
    <Card title="Engine">
      <div className="segments">
        {engines.map((kind) => (
          <button key={kind} type="button" aria-pressed={engine === kind} onClick={() => edit({ engine: kind })}>
            {labelOf(fields, kind)}
          </button>
        ))}
      </div>
      {engine === "model" && (
        <Field name="model" list="engines" placeholder="A name on the Hugging Face Hub, or a folder" required />
      )}
      {engine === "command" && <Field name="command" list="engines" placeholder="python3 my_engine.py" required />}
      {engine === "script" && (
        <div className="fields">
          <Field name="script" list="engines" placeholder="python3 run.py" required />
          <Field name="outputs" placeholder="image_{job_id}_{n}.png" required />
        </div>
      )}
      {engine !== "model" && (
        <div className="fields">
          <Field name="cwd" placeholder="An absolute path on the server" />
          <Field name="inputs" placeholder="weights/, words.txt" />
        </div>
      )}
      <datalist id="engines">
        {[...new Set(engine === "model" ? [...used, ...firstModels] : used)].map((value) => (
          <option key={value} value={value} />
        ))}
      </datalist>
      <Params />
    </Card>
  );
}
