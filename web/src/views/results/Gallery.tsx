import type { Result } from "../../api/types.ts";
import { pairs } from "../../format.ts";
import { Badge } from "../../parts/Badge.tsx";
import { FlagBadges } from "../../parts/Flags.tsx";
import { hrefWith } from "../../route.ts";
import { answerOf } from "./Answer.tsx";
import { useAttachedThumbnail } from "./Asked.tsx";
import { Highlighted } from "./Highlighted.tsx";
import { filePath, isImage, Picture } from "./Picture.tsx";
import { Star } from "./Star.tsx";
import { type Sight, useBox, useRowsInSight } from "./useRowsInSight.ts";

function Tile({ campaign, result }: { campaign: string; result: Result }) {
  const image = result.files.find(isImage);
  const attached = useAttachedThumbnail({ campaign, result });
  const path = image ? filePath(campaign, image, "thumbnails") : attached?.path;
  // Under a picture that went with the prompt stands what was said of it.
  const caption = !image && attached ? answerOf(result) || result.prompt : result.prompt;
  return (
    <div className="tile">
      <a href={hrefWith({ open: result.index })} data-index={result.index}>
        <span className="frame">
          {path ? (
            <Picture path={path} alt="" />
          ) : (
            <span className="stack tight">
              {result.state !== "done" && <Badge state={result.state} />}
              <span className="clamped small muted">
                <Highlighted text={answerOf(result)} most={300} />
              </span>
            </span>
          )}
        </span>
        <span className="marks row">
          {path && result.state !== "done" && <Badge state={result.state} />}
          <FlagBadges flags={result.flags} />
        </span>
        <span className="caption">
          <span className="clamped">
            <span className="muted">
              #{result.index} {pairs(result.params)}
            </span>{" "}
            <Highlighted text={caption} most={200} />
          </span>
        </span>
      </a>
      <Star campaign={campaign} index={result.index} />
    </div>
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
