import { useMemo } from "react";
import type { Gpu, JobMetrics } from "../../api/types.ts";
import { duration, energy, number, words } from "../../format.ts";
import { Card } from "../../parts/Card.tsx";
import { Chart } from "../../parts/Chart.tsx";
import { type Fact, Facts } from "../../parts/Facts.tsx";
import { Message } from "../../parts/Message.tsx";
import { gpuCharts } from "./gauges.ts";

type GpuSeries = JobMetrics["gpus"][number];

function GaugeChart({ gpu, history, chart }: { gpu: Gpu; history?: GpuSeries; chart: (typeof gpuCharts)[number] }) {
  const { title, format, gauges } = chart;
  const times = useMemo(() => history?.times.map((text) => Date.parse(text) / 1000) ?? [], [history]);
  const lines = useMemo(
    () =>
      Object.entries(gauges)
        .map(([name, label], place) => ({
          label,
          state: place ? "done" : "running",
          values: history?.series[name] ?? [],
        }))
        .filter(({ values }) => values.some((value) => value !== null)),
    [history, gauges],
  );
  const summary = gpu.gauges[Object.keys(gauges)[0] ?? ""];
  return (
    <div className="stack tight">
      <div className="row spread">
        <h3>{title}</h3>
        {summary?.mean != null && (
          <span className="muted small">
            {summary.min === summary.max ? "Steady at" : `${format(summary.min)} to ${format(summary.max)}, mean`}{" "}
            <b>{format(summary.mean)}</b>
          </span>
        )}
      </div>
      {lines.length > 0 ? (
        <Chart label={`${title} over time`} times={times} lines={lines} format={format} />
      ) : (
        <p className="placeholder">{history && "The device does not report this."}</p>
      )}
    </div>
  );
}

const abbreviations: Record<string, string> = { Ecc: "ECC", Pcie: "PCIe" };

function counterFact([name, count]: [string, number | null]): Fact {
  const label = words(name.replace(/_seconds$/, "")).replace(/^\w+/, (first) => abbreviations[first] ?? first);
  return [label, name.endsWith("_seconds") ? duration(count) : number(count)];
}

export function GpuCard({ gpu, history }: { gpu: Gpu; history?: GpuSeries }) {
  const counters = Object.entries(gpu.counters).map(counterFact);
  return (
    <Card title={`${gpu.name ?? "GPU"} on ${gpu.host}`} aside={gpu.uuid}>
      {gpu.fault && <Message text={gpu.fault} isBad />}
      <div className="gpu-charts">
        {gpuCharts.map((chart) => (
          <GaugeChart key={chart.title} gpu={gpu} history={history} chart={chart} />
        ))}
      </div>
      <div className="fact-columns">
        <Facts
          facts={[
            ["Energy", energy(gpu.energy_joules)],
            ["Measured by", gpu.energy_source],
            ["Driver", gpu.driver],
            ...counters,
            ["Xids", gpu.xids.join(", ") || null],
          ]}
        />
      </div>
    </Card>
  );
}
