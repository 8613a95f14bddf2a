import { live } from "../../api/live.ts";
import { useJson, useText } from "../../api/queries.ts";
import { useIsOwner } from "../../api/session.ts";
import type { Job, JobMetrics } from "../../api/types.ts";
import { bytes, countOf, duration, energy, number, plain, time, words } from "../../format.ts";
import { Badge } from "../../parts/Badge.tsx";
import { Bar, Legend } from "../../parts/Bar.tsx";
import { Card } from "../../parts/Card.tsx";
import { type Fact, Facts, factsOf, Stats } from "../../parts/Facts.tsx";
import { JobLog } from "../../parts/JobLog.tsx";
import { Message, Output, Problem } from "../../parts/Message.tsx";
import { useTitle } from "../../route.ts";
import { GpuCard } from "./GpuCard.tsx";

function Summary({ job }: { job: Job }) {
  const shares = (["queued", "loading", "computing", "idle"] as const).map((state) => {
    const amount = job.time[`${state}_seconds`] ?? 0;
    return { state, amount, text: duration(amount) };
  });
  const stats = [
    { label: "Prompts", value: number(job.prompts), note: `with ${countOf(job.loads, "load")} of an engine` },
    {
      label: "Energy",
      value: energy(job.energy.joules),
      note: `${energy(job.energy.idle_joules)} of it idle`,
      isOptional: true,
    },
    {
      label: "GPU time",
      value: duration(job.energy.gpu_seconds),
      note: `on ${countOf(job.gpus.length, "GPU")}`,
      isOptional: true,
    },
    { label: "CPU time", value: duration(job.engine.cpu_seconds), note: "of the engine" },
    { label: "Peak memory", value: bytes(job.engine.peak_memory_bytes), note: "of the engine" },
  ];
  return (
    <section className="card stack" aria-label="Summary">
      <Stats stats={stats} />
      <div className="stack tight">
        <Bar shares={shares} />
        <Legend shares={shares} />
      </div>
      {job.reason && <Message text={job.reason} isBad={job.state === "failed"} />}
      {job.metrics_notice && <Message text={job.metrics_notice} />}
    </section>
  );
}

function accountingFact([key, value]: [string, unknown]): Fact {
  const [, name = key, unit] = /^(.*)_(seconds|bytes)$/.exec(key) ?? [];
  const label = words(name).replace("Cpu", "CPU");
  if (unit && typeof value === "number")
    return unit === "bytes" ? [label, bytes(value)] : [`${label} time`, duration(value)];
  return [label, value === null ? null : plain(value)];
}

function Accounting({ job }: { job: Job }) {
  const { gpu, fields, ...common } = job.accounting ?? {};
  const record = factsOf(fields);
  return (
    <Card title="The scheduler’s accounting">
      <Facts
        facts={[
          ["Scheduler", `${job.scheduler}${job.scheduler_id ? `, as job ${job.scheduler_id}` : ""}`],
          ["Name", job.name],
          ["Avoids", job.excluded_hosts.join(", ") || null],
          ["Submitted", time(job.created_at)],
          ["Started", time(job.started_at)],
          ["Ended", time(job.ended_at)],
          ...Object.entries(common).map(accountingFact),
          ...factsOf(gpu),
        ]}
      />
      {!job.accounting && (
        <p className="muted small">
          {job.ended_at ? "The scheduler has given no record of it." : "Its record follows when the job has ended."}
        </p>
      )}
      {record.length > 0 && (
        <details className="more">
          <summary>Every field</summary>
          <Facts facts={record} />
        </details>
      )}
    </Card>
  );
}

function Script({ job }: { job: string }) {
  const { data, error } = useText(`/jobs/${job}/script`);
  return (
    <Card title="Script">
      {data === undefined ? <Problem error={error} /> : <Output text={data} label="Job script" fromStart />}
    </Card>
  );
}

export function JobView({ id }: { id: string }) {
  useTitle(`Job ${id}`);
  const isOwner = useIsOwner();
  const path = `/jobs/${encodeURIComponent(id)}`;
  const told = live.useValue().job[id];
  // Asking for one job also makes the server fetch its accounting.
  const asked = useJson<Job>(path, { version: told?.state });
  const job = told ?? asked.data;
  const isLive = job?.ended_at === null;
  const metrics = useJson<JobMetrics>(job?.gpus.length ? `${path}/metrics` : null, {
    version: isLive,
    every: isLive && 3000,
  });
  if (!job) return <Problem error={asked.error} />;
  return (
    <>
      <header className="heading">
        <div className="row">
          <h1>Job {job.id}</h1>
          <Badge state={job.state} />
        </div>
        <p className="muted">{[`Pool ${job.pool}`, ...job.hosts].join(" · ")}</p>
      </header>
      <Summary job={job} />
      <Problem error={metrics.error} />
      {job.gpus.map((gpu) => (
        <GpuCard key={gpu.worker} gpu={gpu} history={metrics.data?.gpus.find(({ worker }) => worker === gpu.worker)} />
      ))}
      <Card title="Log" aside={isOwner && <code>promptherd logs {job.id}</code>}>
        <JobLog job={job.id} bytes={64_000} follows={isLive} />
      </Card>
      <div className="columns">
        <Accounting job={job} />
        {isOwner && <Script job={job.id} />}
      </div>
    </>
  );
}
