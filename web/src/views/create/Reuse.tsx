// What a campaign that is run again takes over from its original.
import { queryOptions, useQuery } from "@tanstack/react-query";
import { unfinished, useCampaign } from "../../api/campaigns.ts";
import { post, queries } from "../../api/client.ts";
import { parseJson } from "../../api/json.ts";
import type { Preview } from "../../api/types.ts";
import { countOf, number } from "../../format.ts";
import { useSettled } from "../../timing.ts";
import type { Body } from "./body.ts";
import { type Draft, draft, type Original, setValue } from "./draft.ts";

type Outlook = NonNullable<Preview["update"]>;

// These decide no result, so the server is not asked again while they are typed.
const immaterial = ["name", "pilot", "max_gpu_hours", "paused", "notify", "chunk_size", "max_attempts"];

/** Empty if the engine is plainly another. That also keeps a half-typed name from being looked for on the Hub. */
function questionFor(body: Body, { id, values }: Original): string {
  const isSame = ["model", "server", "command", "script"].every((key) => body[key] === values[key]?.trim());
  const material = Object.entries(body).filter(([key]) => !immaterial.includes(key));
  return isSame || body.keep_results
    ? JSON.stringify({ ...Object.fromEntries(material), update: id, check: true })
    : "";
}

const outlookQuery = (question: string) =>
  queryOptions({
    queryKey: ["outlook", question],
    queryFn: async () => (await post<Preview>("/previews", parseJson(question))).update ?? null,
    staleTime: 5000,
    retry: false,
  });

const reusedIn = ({ kept, unfinished }: Outlook) => kept - unfinished;

/** A campaign that would reuse nothing does not update its original, which then stays as it is. */
export async function withoutIdleUpdate(body: Body, { original }: Draft): Promise<Body> {
  if (!original || body.update !== original.id) return body;
  const question = questionFor(body, original);
  const outlook = question && (await queries.fetchQuery(outlookQuery(question)));
  const isIdle = outlook === "" || (outlook !== null && reusedIn(outlook) === 0);
  return isIdle ? { ...body, update: undefined, keep_results: undefined } : body;
}

function Offer({ id, outlook }: { id: string; outlook: Outlook | null }) {
  const { campaign } = useCampaign(id);
  const isOn = draft.useValue().values.update === id;
  const left = campaign ? unfinished(campaign) : 0;
  const total = outlook && outlook.kept + outlook.changed + outlook.new;
  const computed = outlook && total !== null && total - (isOn ? reusedIn(outlook) : 0);
  return (
    <>
      <label className="inline">
        <input
          type="checkbox"
          checked={isOn}
          onChange={(event) => setValue("update", event.target.checked ? id : "")}
        />
        <b>
          Reuse {outlook ? countOf(reusedIn(outlook), "result") : "the results that still hold"} of {id}
        </b>
      </label>
      <p className="muted">
        {computed === 0 && "Nothing is left to compute. Change a setting, or take new seeds. "}
        {Boolean(computed) && `${number(computed || 0)} of ${countOf(total ?? 0, "prompt")} will be computed. `}
        {isOn && `This updates ${id}: it keeps its results, and any campaign chained to it is updated too. `}
        {left > 0 && `Reusing cancels the ${countOf(left, "unfinished prompt")} of ${id}.`}
      </p>
    </>
  );
}

/** `body` is null while the prompts have not been read. */
export function Reuse({ body, original }: { body: Body | null; original: Original }) {
  const { id, starred } = original;
  const wanted = body && !starred ? questionFor(body, original) : null;
  const question = useSettled(wanted, 500);
  const { data, error } = useQuery({ ...outlookQuery(question ?? ""), enabled: Boolean(question) });
  const none = (reason: string) => (
    <p>
      <b>Nothing is reused,</b> since {reason}. {id} stays as it is.
    </p>
  );
  const content = () => {
    if (starred) return none("the starred prompts are to be computed again");
    if (wanted === "") return none("the engine is another");
    if (wanted === null) return <p className="muted">What can be reused is told once the prompts have been read.</p>;
    if (question !== wanted || (data === undefined && !error)) return <p className="muted">Comparing with {id}…</p>;
    if (data === undefined) return <p className="muted">The server refuses these settings. Run them to see why.</p>;
    if (data && !data.same_engine) return none("the engine’s version has changed");
    if (data && reusedIn(data) === 0)
      return none(data.kept > 0 ? "no prompt that stays the same has a result" : "every request has changed");
    return <Offer id={id} outlook={data} />;
  };
  return (
    <section className="reuse stack tight" aria-label="What is reused" aria-live="polite">
      {content()}
    </section>
  );
}
