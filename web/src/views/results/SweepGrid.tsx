import { ChevronLeft, ChevronRight, ImageDown } from "lucide-react";
import { saveContent } from "../../api/client.ts";
import type { Campaign, Result, SweepShape } from "../../api/types.ts";
import { number } from "../../format.ts";
import { Action } from "../../parts/Action.tsx";
import { Badge } from "../../parts/Badge.tsx";
import { FlagBadges } from "../../parts/Flags.tsx";
import { hrefWith, replaceRoute, useRoute } from "../../route.ts";
import { Answer, answerOf } from "./Answer.tsx";
import { AttachedThumbnail } from "./Asked.tsx";
import { filePath, isImage, LazyPicture } from "./Picture.tsx";
import { Star } from "./Star.tsx";
import { layOut } from "./sweepLayout.ts";
import { drawGrid } from "./sweepPicture.ts";
import type { ResultList, Stretch } from "./useResults.ts";

// Stands in the address for columns of all combinations.
const everyParameter = "*";

function Cell({ campaign, result }: { campaign: string; result: Result }) {
  const image = result.files.find(isImage);
  return (
    <div className={image ? "cell with-image" : "cell"}>
      <a href={hrefWith({ open: result.index })} data-index={result.index}>
        {image ? (
          <>
            <LazyPicture path={filePath(campaign, image, "thumbnails")} label={`#${result.index}`} />
            <span className="marks row">
              <FlagBadges flags={result.flags} />
            </span>
          </>
        ) : (
          <>
            {(result.state !== "done" || !answerOf(result)) && <Badge state={result.state} />}
            <Answer result={result} />
          </>
        )}
      </a>
      <Star campaign={campaign} index={result.index} />
    </div>
  );
}

function Pager({ from, size, total }: Stretch & { total: number }) {
  if (total <= size) return null;
  const turn = (step: number, label: string, Icon: typeof ChevronLeft) => {
    const start = from + step * size;
    const isOff = start < 0 || start >= total;
    return (
      <button
        type="button"
        className="icon"
        aria-label={label}
        aria-disabled={isOff}
        onClick={() => isOff || location.assign(hrefWith({ from: start }))}
      >
        <Icon />
      </button>
    );
  };
  return (
    <div className="row">
      {turn(-1, "Earlier prompts", ChevronLeft)}
      {turn(1, "Later prompts", ChevronRight)}
      <span className="muted">
        #{number(from)} to #{number(Math.min(from + size, total) - 1)} of {number(total)}
      </span>
    </div>
  );
}

interface Props {
  campaign: Campaign;
  sweep: SweepShape;
  stretch: Stretch;
  list: ResultList;
}

export function SweepGrid({ campaign, sweep, stretch, list }: Props) {
  const { id, name, counts } = campaign;
  const { parameters } = sweep;
  const asked = useRoute().query.get("across");
  const chosen = [...parameters, everyParameter].find((each) => each === asked) ?? parameters.at(-1) ?? "";
  const results = list.isSettled ? list.items.slice(0, stretch.size) : [];
  const grid = layOut(results, sweep, chosen === everyParameter ? parameters : [chosen]);
  const isPaged = counts.total > stretch.size;
  const save = async () => {
    const part = isPaged ? `, #${stretch.from} to #${results.at(-1)?.index}` : "";
    const picture = await drawGrid(id, `${name} (${id}${part})`, grid);
    saveContent(picture, `${id}-sweep${isPaged ? `-${stretch.from}` : ""}.png`);
  };
  return (
    <>
      <div className="row spread">
        <div className="row">
          {parameters.length > 1 && (
            <label className="inline">
              Columns
              <select value={chosen} onChange={(event) => replaceRoute(hrefWith({ across: event.target.value }))}>
                {parameters.map((parameter) => (
                  <option key={parameter}>{parameter}</option>
                ))}
                <option value={everyParameter}>All combinations</option>
              </select>
            </label>
          )}
          <Pager {...stretch} total={counts.total} />
        </div>
        <Action
          icon={ImageDown}
          work={save}
          isOff={results.length === 0 || (results.length < stretch.size && !list.isComplete)}
        >
          {isPaged ? "Save this page as one picture" : "Save as one picture"}
        </Action>
      </div>
      {results.length > 0 && (
        <div className="card sweep">
          <table aria-label="Sweep">
            <thead>
              <tr>
                <th scope="col">Prompt</th>
                {grid.columns.map(({ key, title }) => (
                  <th key={key} scope="col">
                    {title}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {grid.rows.map(({ first, details, cells }) => (
                <tr key={first.index}>
                  <th scope="row">
                    {details && <p className="muted small">{details}</p>}
                    <p className="clamped">{first.prompt.slice(0, 500) || `Prompt ${first.index}`}</p>
                    <AttachedThumbnail campaign={id} result={first} />
                  </th>
                  {grid.columns.map(({ key }) => {
                    const result = cells.get(key);
                    return <td key={key}>{result && <Cell campaign={id} result={result} />}</td>;
                  })}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
    </>
  );
}
