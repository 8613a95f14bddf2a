import { live } from "../../api/live.ts";
import type { Job } from "../../api/types.ts";
import { clock, countOf, duration, time } from "../../format.ts";
import { Badge } from "../../parts/Badge.tsx";
import { firstLine } from "../../parts/Message.tsx";

const day = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium" });
const dayAndClock = new Intl.DateTimeFormat("en-GB", {
  day: "numeric",
  month: "short",
  hour: "numeric",
  minute: "numeric",
});

function spanOf(job: Job, now: number) {
  const end = job.ended_at === null ? now : Date.parse(job.ended_at);
  return {
    created: Date.parse(job.created_at),
    started: job.started_at === null ? end : Date.parse(job.started_at),
    end,
  };
}

/** Divides jobs, newest first, wherever none was alive for a while. */
function stretchesOf(jobs: Job[], now: number): Job[][] {
  const longestGap = 600_000;
  const stretches: Job[][] = [];
  let lastEnd = 0;
  for (const job of jobs.toReversed()) {
    const { created, end } = spanOf(job, now);
    if (created > lastEnd + longestGap) stretches.unshift([]);
    stretches[0]?.unshift(job);
    lastEnd = Math.max(lastEnd, end);
  }
  return stretches;
}

function Stretch({ jobs, now }: { jobs: Job[]; now: number }) {
  const from = Math.min(...jobs.map((job) => spanOf(job, now).created));
  const length = Math.max(...jobs.map((job) => spanOf(job, now).end - from), 4000);
  const place = (start: number, end: number) => ({
    left: `${(100 * (start - from)) / length}%`,
    width: `${(100 * (end - start)) / length}%`,
  });
  const ticks = [0, 1, 2, 3, 4].map((quarter) => from + (quarter * length) / 4);
  return (
    <ul className="timeline">
      <li aria-hidden="true">
        <span className="muted small">{day.format(from)}</span>
        <div className="ticks muted small">
          {ticks.map((tick) => (
            <span key={tick}>{(length > 43_200_000 ? dayAndClock : clock).format(tick)}</span>
          ))}
        </div>
      </li>
      {jobs.map((job) => {
        const { created, started, end } = spanOf(job, now);
        const story = `Submitted ${time(job.created_at)}, queued for ${duration((started - created) / 1000)}`;
        const detail = job.started_at ? `${duration((end - started) / 1000)}, ${countOf(job.prompts, "prompt")}` : "";
        return (
          <li key={job.id}>
            <div className="one-line">
              <a className="cover" href={`#/jobs/${job.id}`} title={job.reason ?? story}>
                {job.id}
              </a>{" "}
              <span className="muted small">{[job.pool, ...job.hosts].join(" · ")}</span>
            </div>
            <Badge state={job.state} />
            <div className="track" role="img" aria-label={story}>
              <span data-state="pending" style={place(created, started)} />
              {job.started_at && <span data-state={job.state} style={place(started, end)} />}
            </div>
            <span className="muted small one-line">{detail || firstLine(job.reason ?? "")}</span>
          </li>
        );
      })}
    </ul>
  );
}

/** One row for each job, with its time in the queue and on a node. Last week's have an axis of their own. */
export function Timeline({ jobs }: { jobs: Job[] }) {
  const { now } = live.useValue();
  return stretchesOf(jobs, now).map((stretch) => <Stretch key={stretch.at(-1)?.id} jobs={stretch} now={now} />);
}
