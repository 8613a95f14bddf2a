import type { Campaign } from "../../api/types.ts";
import { number } from "../../format.ts";

const CampaignLink = ({ id }: { id: string }) => <a href={`#/campaigns/${id}`}>{id}</a>;

/** What a campaign has from earlier ones, and from earlier versions of its engine. */
export function Origins({ campaign: { updated, mixes_versions } }: { campaign: Campaign }) {
  return (
    <>
      {updated && (
        <p>
          It updates <CampaignLink id={updated.from} />:{" "}
          {(["kept", "changed", "new", "gone"] as const).map((key) => `${number(updated[key])} ${key}`).join(", ")}.
        </p>
      )}
      {mixes_versions && <p>Its results may be of several versions of the engine. Each says which one made it.</p>}
    </>
  );
}
