import { Server } from "lucide-react";
import { live } from "../../api/live.ts";
import { useWithOlder } from "../../api/queries.ts";
import type { Gpu, Job, Pool } from "../../api/types.ts";
import { bytes, countOf, number } from "../../format.ts";
import { Badge } from "../../parts/Badge.tsx";
import { Bar } from "../../parts/Bar.tsx";
import { Card } from "../../parts/Card.tsx";
import { Command } from "../../parts/Command.tsx";
import { Empty } from "../../parts/Empty.tsx";
import { Message } from "../../parts/Message.tsx";
import { hrefWith, replaceRoute, useRoute, useTitle } from "../../route.ts";
import { celsius, share, watts } from "./gauges.ts";
import { Timeline } from "./Timeline.tsx";

function PoolCard({ pool }: { pool: Pool }) {
  const { running, queued } = pool.jobs;
  const amounts = { running, queued, free: pool.max_jobs - running - queued };
  const traits = [
    pool.scheduler,
    pool.queue && `queue ${pool.queue}`,
    pool.gpus > 0 ? `${countOf(pool.gpus, "GPU")} a job` : "CPU",
    pool.engine,
    pool.gpus_per_engine > 1 && `${pool.gpus_per_engine} GPUs for each engine`,
    pool.container?.runtime,
  ];
  return (
    <section className="card stack" aria-label={`Pool ${pool.name}`}>
      <header>
        <div className="row spread">
          <h2>
            {pool.name} {pool.default && <span className="chip">Default</span>}
          </h2>
          <Badge state={pool.state} />
        </div>
        <p className="muted small">{traits.filter(Boolean).join(" · ")}</p>
      </header>
      <div className="stack tight">
        <p className="muted">
          <span className="figure">{number(running)}</span> of {countOf(pool.max_jobs, "job")} running
          {queued > 0 && `, ${number(queued)} queued`}
        </p>
        <Bar shares={Object.entries(amounts).map(([state, amount]) => ({ state, amount, text: number(amount) }))} />
      </div>
      {pool.reason && <Message text={pool.reason} isBad={pool.state !== "ok"} />}
    </section>
  );
}

function GpuTile({ job, gpu }: { job: Job; gpu: Gpu }) {
  const last = (name: string) => gpu.gauges[name]?.last;
  const busy = last("sm_percent") ?? 0;
  return (
    <li className="stack tight">
      <a className="cover one-line" href={`#/jobs/${job.id}`}>
        {gpu.name ?? gpu.uuid}
      </a>
      <p className="muted small one-line">
        {gpu.host} · job {job.id}
      </p>
      <div className="row spread">
        <span className="figure">{share(last("sm_percent"))}</span>
        <span className="muted small">
          {watts(last("power_watts"))} · {bytes(last("memory_used_bytes"))} · {celsius(last("temperature_celsius"))}
        </span>
      </div>
      <Bar
        shares={[
          { state: "computing", amount: busy, text: share(busy) },
          { state: "free", amount: 100 - busy, text: share(100 - busy) },
        ]}
      />
    </li>
  );
}

export function Cluster() {
  useTitle("Cluster");
  const { pool, job, problem } = live.useValue();
  const { items, showOlder } = useWithOlder("/jobs", job);
  const chosen = useRoute().query.get("pool") ?? "";
  const jobs = items.filter((job) => !chosen || job.pool === chosen);
  const gpus = jobs.filter(({ state }) => state === "running").flatMap((job) => job.gpus.map((gpu) => ({ job, gpu })));
  const pools = Object.values(pool).sort((a, b) => Number(b.default) - Number(a.default));
  return (
    <>
      <header className="row spread">
        <h1>Cluster</h1>
        {pools.length > 1 && (
          <select
            aria-label="Pool"
            value={chosen}
            onChange={(event) => replaceRoute(hrefWith({ pool: event.target.value }))}
          >
            <option value="">Every pool</option>
            {pools.map(({ name }) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        )}
      </header>
      {Object.values(problem).map(({ id, detail }) => (
        <Message key={id} text={detail} isBad />
      ))}
      <div className="pools">
        {pools.map((pool) => (
          <PoolCard key={pool.name} pool={pool} />
        ))}
        {pools.length === 1 && (
          <section className="card stack dashed">
            <h2>Add a cluster</h2>
            <p className="muted">This finds Slurm, Grid Engine, HTCondor or PBS, writes a pool, and tries it.</p>
            <Command line="promptherd init && promptherd doctor" />
          </section>
        )}
      </div>
      {gpus.length > 0 && (
        <Card title="GPUs at work" aside="Utilisation, power, memory and temperature">
          <ul className="gpu-tiles">
            {gpus.map(({ job, gpu }) => (
              <GpuTile key={gpu.worker} job={job} gpu={gpu} />
            ))}
          </ul>
        </Card>
      )}
      <Card title="Jobs" aside={jobs.length > 0 && "Grey is time in the queue"}>
        {jobs.length > 0 ? (
          <Timeline jobs={jobs} />
        ) : (
          <Empty icon={Server} title="No jobs yet">
            <p>They are submitted when a campaign has work, and end when it is done.</p>
          </Empty>
        )}
        {showOlder && (
          <button type="button" className="centred" onClick={showOlder}>
            Show older jobs
          </button>
        )}
      </Card>
    </>
  );
}
