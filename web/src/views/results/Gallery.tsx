import type { Result } from "../../api/types.ts";
import { pairs } from "../../format.ts";
import { Badge } from "../../parts/Badge.tsx";
import { FlagBadges } from "../../parts/Flags.tsx";
import { hrefWith } from "../../route.ts";
import { filePath, isImage, Picture } from "./Picture.tsx";
import { type Sight, useBox, useRowsInSight } from "./useRowsInSight.ts";

function Tile({ campaign, result }: { campaign: string; result: Result }) {
  const image = result.files.find(isImage);
  const words = result.text ?? result.error ?? result.files.join(", ");
  return (
    <a className="tile" href={hrefWith({ open: result.index })}>
      <span className="frame">
        {image ? (
          <Picture path={filePath(campaign, image, "thumbnails")} alt="" />
        ) : (
          <span className="stack tight">
            {result.state !== "done" && <Badge state={result.state} />}
            <span className="clamped small muted">{words.slice(0, 300)}</span>
          </span>
        )}
      </span>
      <span className="marks row">
        <FlagBadges flags={result.flags} />
      </span>
      <span className="caption">
        <span className="clamped">
          <span className="muted">
            #{result.index} {pairs(result.params)}
          </span>{" "}
          {result.prompt.slice(0, 200)}
        </span>
      </span>
    </a>
  );
}

export function Gallery({ campaign, results, sight }: { campaign: string; results: Result[]; sight: Sight }) {
  const { ref, width, top, rem } = useBox();
  const gap = 0.85 * rem;
  const columns = Math.max(2, Math.floor((width + gap) / (12 * rem + gap)));
  const tileHeight = Math.round((width + gap) / columns - gap + 3.4 * rem);
  const rows = useRowsInSight(Math.ceil(results.length / columns), tileHeight + gap, top, sight);
  const style = {
    gap,
    gridTemplateColumns: `repeat(${columns}, minmax(0, 1fr))`,
    gridAutoRows: tileHeight,
    paddingTop: rows.before,
    paddingBottom: rows.after,
  };
  return (
    <div ref={ref} className="gallery" style={style}>
      {width > 0 &&
        results
          .slice(rows.first * columns, rows.end * columns)
          .map((result) => <Tile key={result.index} campaign={campaign} result={result} />)}
    </div>
  );
}
