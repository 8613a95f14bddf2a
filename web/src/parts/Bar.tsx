import { promptStates } from "../api/campaigns.ts";
import type { Counts } from "../api/types.ts";
import { capitalised, number, sum } from "../format.ts";

interface Share {
  state: string;
  amount: number;
  text: string;
}

export const sharesOf = (counts: Counts): Share[] =>
  promptStates.map((state) => ({ state, amount: counts[state], text: number(counts[state]) }));

const visible = (shares: Share[]) => shares.filter((share) => share.amount > 0);

export function Bar({ shares }: { shares: Share[] }) {
  const total = sum(shares.map((share) => share.amount));
  const parts = visible(shares).map((share) => `${share.text} ${share.state}`);
  return (
    <div className="bar" role="img" aria-label={parts.join(", ") || "nothing yet"}>
      {visible(shares).map(({ state, amount }) => (
        <span key={state} data-state={state} style={{ flexGrow: (1000 * amount) / total }} />
      ))}
    </div>
  );
}

export function Legend({ shares }: { shares: Share[] }) {
  return (
    <ul className="legend">
      {visible(shares).map(({ state, text }) => (
        <li key={state} data-state={state}>
          {capitalised(state)} <b>{text}</b>
        </li>
      ))}
    </ul>
  );
}
