import { isObject } from "../../api/json.ts";
import type { Result } from "../../api/types.ts";
import { namesOf, pairs, plain } from "../../format.ts";
import { Badge } from "../../parts/Badge.tsx";
import { hrefWith } from "../../route.ts";
import { Answer, hiddenHit } from "./Answer.tsx";
import { AttachedThumbnail } from "./Asked.tsx";
import { useSearchText } from "./filter.ts";
import { Highlighted } from "./Highlighted.tsx";
import { Star } from "./Star.tsx";
import { type Sight, useBox, useRowsInSight } from "./useRowsInSight.ts";

const mostColumns = 24;

/** The values of a JSON object by their paths, as in "author.name". */
function fieldsOf(json: unknown, prefix = ""): [string, unknown][] {
  return Object.entries(isObject(json) ? json : {}).flatMap(([key, value]): [string, unknown][] =>
    isObject(value) && Object.keys(value).length > 0 ? fieldsOf(value, `${prefix}${key}.`) : [[prefix + key, value]],
  );
}

/** Only the first results decide them, so that they hold still as one scrolls. */
const columnsOf = (results: Result[]) =>
  [...new Set(results.slice(0, 50).flatMap(({ json }) => fieldsOf(json).map(([path]) => path)))].slice(0, mostColumns);

function cellText(value: unknown): string {
  if (value === undefined) return "";
  return Array.isArray(value) && value.length > 0 ? value.map(plain).join(", ") : plain(value);
}

function AnswerCells({ result, columns }: { result: Result; columns: string[] }) {
  const fields = new Map(fieldsOf(result.json));
  // A flagged answer is shown as it was written, beside its flags.
  if (result.flags.length > 0 || !columns.some((path) => fields.has(path))) {
    return (
      <td colSpan={Math.max(columns.length, 1)}>
        <Answer result={result} />
      </td>
    );
  }
  return columns.map((path) => (
    <td key={path}>
      <span className="clamped">
        <Highlighted text={cellText(fields.get(path))} most={300} />
      </span>
    </td>
  ));
}

function Row({ campaign, result, columns, height }: Omit<Props, "results" | "sight"> & RowProps) {
  const hit = hiddenHit(result, useSearchText());
  // What tells apart the prompts that have one text.
  const details = pairs({
    id: result.id,
    turns: result.turns?.length,
    attached: namesOf(result.attachments),
    ...result.params,
  });
  return (
    <tr style={{ height }}>
      <td className="muted">{result.index}</td>
      <td>
        <div className="row unbroken">
          <AttachedThumbnail campaign={campaign} result={result} />
          <div>
            <a
              className={details || hit ? "cover one-line" : "cover clamped"}
              href={hrefWith({ open: result.index })}
              data-index={result.index}
            >
              {result.prompt ? <Highlighted text={result.prompt} most={400} /> : `Prompt ${result.index}`}
            </a>
            {hit ? (
              <p className="muted small one-line">
                {hit.place} <Highlighted text={hit.text} most={200} />
              </p>
            ) : (
              details && <p className="muted small one-line">{details}</p>
            )}
          </div>
        </div>
      </td>
      <AnswerCells result={result} columns={columns} />
      <td>
        <div className="verdict">
          <Badge state={result.state} />
          <Star campaign={campaign} index={result.index} />
        </div>
      </td>
    </tr>
  );
}

interface RowProps {
  result: Result;
  columns: string[];
  height: number;
}

interface Props {
  campaign: string;
  results: Result[];
  sight: Sight;
}

export function AnswerTable({ campaign, results, sight }: Props) {
  const { ref, width, top, rem } = useBox();
  const height = Math.round(4.2 * rem);
  const rows = useRowsInSight(results.length, height, top, sight);
  // A phone has room for no column beside the prompt and the state.
  const columns = width > 36 * rem ? columnsOf(results) : [];
  return (
    <div ref={ref} className="card answers" style={{ paddingTop: rows.before, paddingBottom: rows.after }}>
      <table style={{ minWidth: columns.length > 1 ? `${28 + 8 * columns.length}rem` : undefined }}>
        <thead>
          <tr>
            <th>#</th>
            <th className={columns.length > 2 ? "narrow" : undefined}>Prompt</th>
            {(columns.length > 0 ? columns : ["Result"]).map((title) => (
              <th key={title} className="one-line" title={title}>
                {title}
              </th>
            ))}
            <th>State</th>
          </tr>
        </thead>
        <tbody>
          {results.slice(rows.first, rows.end).map((result) => (
            <Row key={result.index} campaign={campaign} result={result} columns={columns} height={height} />
          ))}
        </tbody>
      </table>
    </div>
  );
}
