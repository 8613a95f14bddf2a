import { useEffect, useRef, useState } from "react";
import uPlot from "uplot";
import { clock, type Figure } from "../format.ts";
import "uplot/dist/uPlot.min.css";
import { theme } from "../theme.ts";

interface Line {
  label: string;
  /** The state whose colour it has. */
  state: string;
  values: (number | null)[];
}

interface Props {
  label: string;
  /** In seconds since 1970. */
  times: number[];
  lines: Line[];
  format: (value: Figure) => string;
}

const day = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });

function tickLabel(seconds: number, step: number): string {
  const text = clock.format(seconds * 1000);
  if (step >= 86_400 || text === "00:00:00") return day.format(seconds * 1000);
  return step >= 60 ? text.slice(0, 5) : text;
}

function optionsFor(box: HTMLElement, states: string[], format: Props["format"]): uPlot.Options {
  const style = getComputedStyle(box);
  const colour = (name: string) => style.getPropertyValue(`--${name}`);
  const em = Number.parseFloat(style.fontSize);
  const axis = {
    stroke: colour("muted"),
    font: `${Math.round(0.8 * em)}px ${style.fontFamily}`,
    ticks: { show: false },
  };
  return {
    width: box.clientWidth,
    height: box.clientHeight,
    padding: [em / 2, 2 * em, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false } },
    scales: {
      // Left to itself, uPlot spreads a lone point over years.
      x: {
        range: ({ data: [times] }) => [
          Math.min(times[0] ?? 0, (times[times.length - 1] ?? 0) - 3),
          times[times.length - 1] ?? 0,
        ],
      },
      y: { range: (_, __, max) => [0, max * 1.1 || 1] },
    },
    axes: [
      {
        ...axis,
        size: 2 * em,
        space: 7 * em,
        grid: { show: false },
        values: (_, ticks, __, ___, step) => ticks.map((tick) => (tick % 1 ? "" : tickLabel(tick, step))),
      },
      {
        ...axis,
        size: (_, labels) => em * (1 + 0.5 * Math.max(2, ...(labels ?? []).map((label) => label.length))),
        space: 1.9 * em,
        grid: { stroke: colour("line"), width: 1 },
        values: (_, ticks) => ticks.map(format),
      },
    ],
    series: [
      {},
      ...states.map((state) => ({
        stroke: colour(state),
        fill: `${colour(state)}22`,
        width: em / 8,
        paths: uPlot.paths.spline?.(),
        points: { show: (plot: uPlot) => plot.data[0].length < 3 },
      })),
    ],
  };
}

/** Lines over time. The caption gives the values under the pointer. */
export function Chart({ label, times, lines, format }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const [plot, setPlot] = useState<uPlot>();
  const [pointed, setPointed] = useState<number | null>(null);
  const states = lines.map((line) => line.state).join();
  const shade = theme.useValue();

  // biome-ignore lint/correctness/useExhaustiveDependencies: a canvas does not follow the theme by itself.
  useEffect(() => {
    const element = box.current;
    if (!element) return;
    const hooks = { setCursor: [(self: uPlot) => setPointed(self.cursor.idx ?? null)] };
    const made = new uPlot({ ...optionsFor(element, states.split(","), format), hooks }, [[]], element);
    const observer = new ResizeObserver(() =>
      made.setSize({ width: element.clientWidth, height: element.clientHeight }),
    );
    observer.observe(element);
    setPlot(made);
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [states, format, shade]);

  useEffect(() => {
    if (plot?.series.length === lines.length + 1) plot.setData([times, ...lines.map((line) => line.values)]);
  }, [plot, times, lines]);

  const moment = pointed === null ? undefined : times[pointed];
  return (
    <div className="chart">
      <div className="plot">
        <div ref={box} role="img" aria-label={label} />
      </div>
      <ul className="legend">
        {lines.map(({ label, state, values }) => (
          <li key={label} data-state={state}>
            {label} {pointed !== null && <b>{format(values[pointed])}</b>}
          </li>
        ))}
        {moment !== undefined && <li className="moment">{clock.format(moment * 1000)}</li>}
      </ul>
    </div>
  );
}
