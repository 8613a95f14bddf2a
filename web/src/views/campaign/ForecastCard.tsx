import { progressOf } from "../../api/campaigns.ts";
import { useJson } from "../../api/queries.ts";
import type { Campaign, Forecast, Interval } from "../../api/types.ts";
import { bytes, countOf, duration, energy, number } from "../../format.ts";
import { Card } from "../../parts/Card.tsx";
import { Stats } from "../../parts/Facts.tsx";
import { Message, Problem } from "../../parts/Message.tsx";

const share = (part: number) => `${number(100 * part)}%`;

function stat(label: string, interval: Interval | null, format: (value: number) => string) {
  if (!interval) return [];
  return { label, value: format(interval.estimate), note: `${format(interval.low)} to ${format(interval.high)}` };
}

function againstBudget(hours: Interval | null, budget: number | null): string | null {
  if (!hours || budget === null || hours.high <= budget) return null;
  const verdict = hours.estimate > budget ? "is unlikely to be" : "may not be";
  return `The budget of ${number(budget)} GPU hours ${verdict} enough. The campaign pauses once that is spent.`;
}

/** What a pilot that has ended says about the whole campaign. */
export function ForecastCard({ campaign }: { campaign: Campaign }) {
  const { data, error } = useJson<Forecast>(`/campaigns/${campaign.id}/forecast`, { version: progressOf(campaign) });
  if (!data) return <Problem error={error} />;
  const warning = againstBudget(data.gpu_hours, campaign.max_gpu_hours);
  const stats = [
    stat("Allocated GPU hours", data.gpu_hours, number),
    stat("Computing time", data.computing_seconds, duration),
    stat("Time", data.seconds, duration),
    stat("Energy", data.joules, energy),
    stat("Disk", data.bytes, bytes),
    stat("Cut answers", data.cut, share),
    stat("Failed prompts", data.failed, share),
  ];
  return (
    <Card title={`Forecast for all ${countOf(data.prompts, "prompt")}`}>
      <Stats stats={stats.flat()} />
      {warning && <Message text={warning} />}
      <p className="muted small">
        From a sample of {number(data.sample)}, with 95% intervals. The time is for {countOf(data.workers, "worker")},
        and leaves out the wait in the queue.
        {data.token_limit !== null &&
          ` A few answers may run on to ${countOf(data.token_limit, "token")}. A lower max_tokens narrows the intervals.`}
      </p>
    </Card>
  );
}
