// One prompt, with what each campaign made of it.
import type { Result } from "../../api/types.ts";
import { pairs } from "../../format.ts";
import { Badge } from "../../parts/Badge.tsx";
import { FlagBadges } from "../../parts/Flags.tsx";
import { hrefWith } from "../../route.ts";
import { answerOf } from "../results/Answer.tsx";
import { AttachedThumbnail } from "../results/Asked.tsx";
import { Confidence } from "../results/Choices.tsx";
import { filePath, isImage, LazyPicture } from "../results/Picture.tsx";
import { Star } from "../results/Star.tsx";
import type { ComparedRow } from "./useComparison.ts";

const mostShown = 1200;

export const verdictNames = {
  different: "Different",
  same: "Same",
  unfinished: "Unfinished",
  unmatched: "Not in all",
};

const wordsOf = (text: string) => text.split(/(?<=\s)(?=\S)/);

/** Marks the words from the first that differs from the other text to the last that does. */
function Difference({ text, other }: { text: string; other: string }) {
  const [own, others] = [wordsOf(text), wordsOf(other)];
  const shorter = Math.min(own.length, others.length);
  let start = 0;
  while (start < shorter && own[start]?.trimEnd() === others[start]?.trimEnd()) ++start;
  let end = 0;
  while (start + end < shorter && own.at(-1 - end) === others.at(-1 - end)) ++end;
  const before = own.slice(0, start).join("");
  const changed = own.slice(start, own.length - end).join("");
  // To mark all of a long text would say nothing, and make it hard to read.
  if (start + end === 0 && own.length > 3) return text.slice(0, mostShown);
  return (
    <>
      {before.length > 240 ? `…${before.slice(-120).replace(/^\S*\s/, "")}` : before}
      {changed && <mark>{changed.slice(0, mostShown).trimEnd()}</mark>}
      {changed.slice(changed.trimEnd().length)}
      {changed.length <= mostShown &&
        own
          .slice(own.length - end)
          .join("")
          .slice(0, mostShown)}
    </>
  );
}

interface CellProps {
  campaign: string;
  result: Result;
  /** The one that the row is named after. */
  first: Result;
  /** The answer that this one is held against. */
  other?: string | null;
}

function Cell({ campaign, result, first, other }: CellProps) {
  const image = result.files.find(isImage);
  const answer = answerOf(result);
  return (
    <>
      <div className="row unbroken">
        <a className="opener small" href={hrefWith({ in: campaign, open: result.index })}>
          {campaign} #{result.index}
        </a>
        <span className="muted small one-line">{pairs(result.params)}</span>
        <Confidence result={result} />
        <Star campaign={campaign} index={result.index} />
      </div>
      {result.prompt !== first.prompt && <p className="muted small clamped">{result.prompt.slice(0, 400)}</p>}
      {(result.state !== "done" || result.flags.length > 0) && (
        <div className="row">
          {result.state !== "done" && <Badge state={result.state} />}
          <FlagBadges flags={result.flags} />
        </div>
      )}
      {image ? (
        <LazyPicture path={filePath(campaign, image, "thumbnails")} label={`The picture of ${campaign}`} />
      ) : (
        <p className={result.error ? "said bad" : "said"}>
          {result.text && other ? <Difference text={result.text} other={other} /> : answer.slice(0, mostShown)}
        </p>
      )}
    </>
  );
}

export function Row({ ids, row, isProvisional }: { ids: string[]; row: ComparedRow; isProvisional: boolean }) {
  const place = row.results.findIndex((result) => result !== null);
  const first = row.results[place];
  if (!first) return null;
  const verdict = row.verdict === "only_a" || row.verdict === "only_b" ? "unmatched" : row.verdict;
  const texts = row.results.flatMap((result) => result?.text || []);
  // The first answer is held against the next that differs from it, and each other against the first.
  const otherOf = (text: string | null) =>
    texts.find((each) => each !== text && (text === texts[0] || each === texts[0]));
  return (
    <li className="card stack tight compared">
      <div className="row unbroken">
        <AttachedThumbnail campaign={ids[place] ?? ""} result={first} />
        <h3 className="clamped">{first.prompt.slice(0, 600) || `Prompt ${first.index}`}</h3>
        {!(isProvisional && verdict === "unmatched") && (
          <span className="badge" data-state={{ same: "done", different: "flagged" }[verdict as string] ?? "other"}>
            {verdictNames[verdict]}
          </span>
        )}
      </div>
      {first.id !== null && <p className="muted small one-line">{pairs({ id: first.id })}</p>}
      <div className="sides">
        {[...ids.entries()].map(([column, id]) => {
          const result = row.results[column];
          return (
            <div key={id} className="side stack tight">
              {result ? (
                <Cell campaign={id} result={result} first={first} other={otherOf(result.text)} />
              ) : (
                <p className="muted centred">{isProvisional ? `Looking for it in ${id}…` : `Not in ${id}`}</p>
              )}
            </div>
          );
        })}
      </div>
    </li>
  );
}
