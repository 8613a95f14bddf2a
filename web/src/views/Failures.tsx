import { CircleCheck } from "lucide-react";
import { isInTrouble, useFoundCampaigns, useTotals } from "../api/campaigns.ts";
import { countOf, number } from "../format.ts";
import { Badge } from "../parts/Badge.tsx";
import { Empty } from "../parts/Empty.tsx";
import { Problem } from "../parts/Message.tsx";
import { useTitle } from "../route.ts";
import { PauseOrResume, Retry } from "./campaign/Actions.tsx";
import { Causes } from "./campaign/Causes.tsx";
import { adviceOnRefusals, LostFiles } from "./campaign/FailedPrompts.tsx";

export function Failures() {
  useTitle("Failures");
  const count = useTotals().troubled;
  const { items, error, showOlder } = useFoundCampaigns({ troubled: "true", limit: 20 });
  const troubled = items.filter(isInTrouble);
  return (
    <>
      <header className="row spread">
        <h1>Failures</h1>
        {count > 0 && <p className="muted">In {countOf(count, "campaign")}</p>}
      </header>
      <Problem error={error} />
      {count === 0 && troubled.length === 0 && (
        <div className="card">
          <Empty icon={CircleCheck} title="Nothing needs you">
            <p>Failed prompts, blocked campaigns and excluded hosts would show here, grouped by cause.</p>
          </Empty>
        </div>
      )}
      {troubled.map((campaign) => (
        <section key={campaign.id} className="card stack" aria-label={`${campaign.id} ${campaign.name}`}>
          <header className="row spread">
            <div className="row">
              <h2>
                <a href={`#/campaigns/${campaign.id}`}>{campaign.name}</a>
              </h2>
              <Badge state={campaign.state} />
              <span className="muted small">
                {campaign.id} · {number(campaign.counts.failed)} of {countOf(campaign.counts.total, "prompt")} failed
              </span>
            </div>
            <div className="row">
              {campaign.state === "paused" && <PauseOrResume campaign={campaign} />}
              <Retry campaign={campaign} />
            </div>
          </header>
          <LostFiles campaign={campaign} />
          <Causes campaign={campaign} />
          {campaign.refused > 0 && <p className="muted small">{adviceOnRefusals(campaign)}</p>}
        </section>
      ))}
      {showOlder && (
        <button type="button" className="centred" onClick={showOlder}>
          Show older campaigns
        </button>
      )}
    </>
  );
}
