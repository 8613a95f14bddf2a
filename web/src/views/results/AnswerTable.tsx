import type { Result } from "../../api/types.ts";
import { namesOf, pairs } from "../../format.ts";
import { Badge } from "../../parts/Badge.tsx";
import { FlagBadges } from "../../parts/Flags.tsx";
import { hrefWith } from "../../route.ts";
import { summaryOf } from "./Extras.tsx";
import { type Sight, useBox, useRowsInSight } from "./useRowsInSight.ts";

function Row({ result, height }: { result: Result; height: number }) {
  const answer = result.text || result.files.join(", ") || summaryOf(result) || result.error || "";
  // What tells apart the prompts that have one text.
  const details = pairs({ attached: namesOf(result.attachments), ...result.params });
  return (
    <tr style={{ height }}>
      <td className="muted">{result.index}</td>
      <td>
        <a className={details ? "cover one-line" : "cover clamped"} href={hrefWith({ open: result.index })}>
          {result.prompt.slice(0, 400) || `Prompt ${result.index}`}
        </a>
        {details && <p className="muted small one-line">{details}</p>}
      </td>
      <td>
        <div className="row unbroken">
          <FlagBadges flags={result.flags} />
          <span className={answer === result.error ? "clamped bad" : "clamped"}>{answer.slice(0, 800)}</span>
        </div>
      </td>
      <td>
        <Badge state={result.state} />
      </td>
    </tr>
  );
}

export function AnswerTable({ results, sight }: { results: Result[]; sight: Sight }) {
  const { ref, top, rem } = useBox();
  const height = Math.round(4.2 * rem);
  const rows = useRowsInSight(results.length, height, top, sight);
  return (
    <div ref={ref} className="card answers" style={{ paddingTop: rows.before, paddingBottom: rows.after }}>
      <table>
        <thead>
          <tr>
            <th>#</th>
            <th>Prompt</th>
            <th>Result</th>
            <th>State</th>
          </tr>
        </thead>
        <tbody>
          {results.slice(rows.first, rows.end).map((result) => (
            <Row key={result.index} result={result} height={height} />
          ))}
        </tbody>
      </table>
    </div>
  );
}
