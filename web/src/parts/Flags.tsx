// Marks on results that are done but doubtful.
import type { Campaign, ResultFlag } from "../api/types.ts";
import { number } from "../format.ts";

const meanings: Record<ResultFlag, string> = {
  cut: "The answer reached max_tokens or the end of the context.",
  loop: "The answer kept repeating itself, and was stopped.",
  empty: "The answer is blank.",
  off_schema: "The answer is not the JSON that was asked for.",
  input_cut: "The model did not read all of the prompt.",
};

export const flagNames = Object.keys(meanings) as ResultFlag[];

export function FlagBadges({ flags }: { flags: ResultFlag[] }) {
  return flags.map((flag) => (
    <span key={flag} className="badge" data-state="flagged" title={meanings[flag]}>
      {flag}
    </span>
  ));
}

/** Each count leads to the results that have the flag. */
export function FlagCounts({ campaign, isExplained }: { campaign: Campaign; isExplained?: boolean }) {
  const flags = flagNames.filter((flag) => campaign.flags[flag] > 0);
  if (flags.length === 0) return null;
  return (
    <ul className={isExplained ? "flags stack tight" : "flags row"} aria-label="Flags">
      {flags.map((flag) => (
        <li key={flag} className="row">
          <a
            className="badge"
            data-state="flagged"
            title={meanings[flag]}
            href={`#/campaigns/${campaign.id}?flag=${flag}`}
          >
            {number(campaign.flags[flag])} {flag}
          </a>
          {isExplained && <span className="muted small">{meanings[flag]}</span>}
        </li>
      ))}
    </ul>
  );
}
