import { Copy, Download } from "lucide-react";
import { unfinished } from "../../api/campaigns.ts";
import { saveContent } from "../../api/client.ts";
import { useText } from "../../api/queries.ts";
import type { Campaign, Manifest } from "../../api/types.ts";
import { Card } from "../../parts/Card.tsx";
import { copyText } from "../../parts/Command.tsx";
import { Problem } from "../../parts/Message.tsx";

export function Report({ campaign }: { campaign: Campaign }) {
  const isOver = unfinished(campaign) === 0;
  // It is kept as text, so that the saved file has every digit of a large number.
  const { data, error } = useText(`/campaigns/${campaign.id}/report`, {
    // The allocated time still grows when the last job ends.
    version: isOver ? JSON.stringify([campaign.counts, campaign.gpu_hours]) : campaign.state,
    every: campaign.state === "active" && 10_000,
  });
  if (!data) return <Problem error={error} />;
  const { methods }: Manifest = JSON.parse(data);
  return (
    <Card title="For a methods section" aside={!isOver && "The campaign has not ended, so the figures will change"}>
      <p className="methods verbatim">{methods}</p>
      <div className="row">
        {isSecureContext && (
          <button type="button" onClick={() => copyText(methods)}>
            <Copy /> Copy the paragraph
          </button>
        )}
        <button type="button" onClick={() => saveContent(data, `${campaign.id}-manifest.json`)}>
          <Download /> Save the manifest
        </button>
      </div>
    </Card>
  );
}
