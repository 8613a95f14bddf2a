import { useEffect, useState } from "react";
import { type Page, useJson } from "../api/queries.ts";
import type { Campaign, Result } from "../api/types.ts";
import { fetchThumbnails, filePath, firstImages, Picture } from "./results/Picture.tsx";

/** A strip of the campaign's newest pictures, if it makes any. */
export function LatestImages({ campaign: { id, state } }: { campaign: Campaign }) {
  const { data } = useJson<Page<Result>>(`/campaigns/${id}/prompts?order=newest&limit=12`, {
    version: state,
    every: state === "active" && 5000,
  });
  const [shown, setShown] = useState<Result[]>([]);
  useEffect(() => {
    if (data) fetchThumbnails(id, data.items).then(() => setShown(data.items));
  }, [id, data]);
  const names = firstImages(shown);
  if (names.length === 0) return null;
  return (
    <div className="latest">
      {names.map((name) => (
        <span key={name}>
          <Picture path={filePath(id, name, "thumbnails")} alt="" />
        </span>
      ))}
    </div>
  );
}
