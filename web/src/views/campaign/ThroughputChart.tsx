import { useMemo } from "react";
import { progressOf } from "../../api/campaigns.ts";
import { useJson } from "../../api/queries.ts";
import type { Campaign, Throughput } from "../../api/types.ts";
import { duration, number, sum } from "../../format.ts";
import { Card } from "../../parts/Card.tsx";
import { Chart } from "../../parts/Chart.tsx";
import { Problem } from "../../parts/Message.tsx";

function plotOf({ start, step_seconds: step, done, failed }: Throughput, isAtWork: boolean) {
  if (start === null) return null;
  // The last step of a campaign at work is not over, and would always look like a drop.
  const steps = isAtWork && done.length > 2 ? done.length - 1 : done.length;
  const all = sum(done) + sum(failed);
  // Results come in batches, so a short step shows the batches and hides the pace.
  const span = Math.min(Math.ceil(steps / 8), Math.max(Math.ceil(steps / 20), Math.ceil((30 * steps) / all)));
  const [unit, seconds] =
    all >= steps * step ? ["second", 1] : all * 60 >= steps * step ? ["minute", 60] : ["hour", 3600];
  const meanRates = (counts: number[]) =>
    counts.slice(0, steps).map((_, end) => {
      const recent = counts.slice(Math.max(end + 1 - span, 0), end + 1);
      return (sum(recent) * seconds) / (recent.length * step);
    });
  const lines = [{ label: "Results", state: "done", values: meanRates(done) }];
  if (sum(failed) > 0) lines.push({ label: "Failed attempts", state: "failed", values: meanRates(failed) });
  return {
    about: `Prompts per ${unit}, as a mean over ${duration(span * step)}`,
    times: Array.from({ length: steps }, (_, place) => Date.parse(start) / 1000 + (place + 1) * step),
    lines,
  };
}

export function ThroughputChart({ campaign }: { campaign: Campaign }) {
  const isAtWork = campaign.state === "active" || campaign.state === "blocked" || campaign.counts.running > 0;
  const { data, error } = useJson<Throughput>(`/campaigns/${campaign.id}/throughput`, {
    version: isAtWork || progressOf(campaign),
    every: isAtWork && 2000,
  });
  const plot = useMemo(() => data && plotOf(data, isAtWork), [data, isAtWork]);
  return (
    <Card title="Throughput" aside={plot?.about}>
      <Problem error={error} />
      {plot ? (
        <Chart label={`${plot.about}, over time`} times={plot.times} lines={plot.lines} format={number} />
      ) : (
        <p className="placeholder">{data && "The chart begins with the first result."}</p>
      )}
    </Card>
  );
}
