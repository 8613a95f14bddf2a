import type { Campaign } from "../../api/types.ts";
import { number } from "../../format.ts";

const CampaignLink = ({ id }: { id: string }) => <a href={`#/campaigns/${id}`}>{id}</a>;

/** How a campaign is tied to others, and to earlier versions of its engine. */
export function Origins({ campaign: { from, updated, successor, mixes_versions } }: { campaign: Campaign }) {
  return (
    <>
      {from && (
        <p>
          Its prompts are made from the results of <CampaignLink id={from} />.
        </p>
      )}
      {updated && (
        <p>
          It updates <CampaignLink id={updated.from} />:{" "}
          {(["kept", "changed", "new", "gone"] as const).map((key) => `${number(updated[key])} ${key}`).join(", ")}.
        </p>
      )}
      {successor && (
        <p>
          It has been updated by <CampaignLink id={successor} />.
        </p>
      )}
      {mixes_versions && <p>Its results may be of several versions of the engine. Each says which one made it.</p>}
    </>
  );
}
