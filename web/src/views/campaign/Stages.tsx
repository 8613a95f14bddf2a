import { engineOf, useLiveCampaigns, useTotals } from "../../api/campaigns.ts";
import { type Page, useJson } from "../../api/queries.ts";
import type { Campaign } from "../../api/types.ts";
import { number } from "../../format.ts";
import { Badge } from "../../parts/Badge.tsx";
import { Bar, sharesOf } from "../../parts/Bar.tsx";
import { Card } from "../../parts/Card.tsx";

function Stage({ stage, isCurrent }: { stage: Campaign; isCurrent: boolean }) {
  const { id, name, from, state, counts } = stage;
  return (
    <li className="stack tight" aria-current={isCurrent ? "step" : undefined}>
      <p className="muted small">{from ? `${id}, from the results of ${from}` : `${id}, the start`}</p>
      <a className="cover" href={`#/campaigns/${id}`} title={engineOf(stage)}>
        {name}
      </a>
      <div className="row spread small">
        <span>
          <b>{number(counts.done)}</b> <span className="muted">of {number(counts.total)}</span>
          {counts.failed > 0 && <span className="bad"> · {number(counts.failed)} failed</span>}
        </span>
        <Badge state={state} />
      </div>
      <Bar shares={sharesOf(counts)} />
    </li>
  );
}

/** The chain that the campaign is a stage of, if there is one. */
export function Stages({ campaign }: { campaign: Campaign }) {
  const told = useLiveCampaigns();
  const { campaigns, stamp } = useTotals();
  const { data } = useJson<Page<Campaign>>(`/campaigns/${campaign.id}/stages`, { version: `${campaigns} ${stamp}` });
  if (!data || data.items.length < 2) return null;
  return (
    <Card title="Stages of its chain">
      <ol className="stages" aria-label="Stages">
        {data.items.map((stage) => (
          <Stage key={stage.id} stage={told[stage.id] ?? stage} isCurrent={stage.id === campaign.id} />
        ))}
      </ol>
    </Card>
  );
}
