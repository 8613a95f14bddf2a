// The objects of docs/api.md, as far as the dashboard reads them.

export const promptStates = ["done", "failed", "cancelled", "running", "pending"] as const;
export type PromptState = (typeof promptStates)[number];
export type Counts = Record<PromptState | "total", number>;
export type Values = Record<string, unknown>;

export interface Page<T> {
  items: T[];
  next_cursor: string | null;
}

export interface Campaign {
  id: string;
  name: string;
  state: "active" | "blocked" | "paused" | "done" | "failed" | "cancelled";
  counts: Counts;
  rate: number | null;
  seconds_left: number | null;
  waiting: string | null;
  next_try_at: string | null;
  workers: number;
  excluded_hosts: { host: string; reason: string; next_try_at: string }[];
  model: string | null;
  revision: string | null;
  command: string | null;
  script: string | null;
  cwd: string | null;
  params: Values;
  pools: string[];
  seed: number;
  max_attempts: number;
  created_at: string;
  progressed_at: string;
  energy: Record<"joules" | "gpu_seconds" | "joules_per_image" | "joules_per_thousand_tokens", number | null> | null;
  notices?: string[];
}

export interface Result {
  index: number;
  id: string | number | null;
  prompt: string;
  seed: number;
  state: PromptState;
  text: string | null;
  files: string[];
  error: string | null;
  attempts: number;
  meta: Values;
}

export type Fault = "prompt" | "engine" | "host" | "scheduler";

export interface Attempt {
  outcome: string;
  fault: Fault | null;
  error: string | null;
  job: string;
  host: string;
  started_at: string;
  ended_at: string;
}

export interface ResultDetail extends Result {
  params: Values;
  history: Attempt[];
}

export interface Failure {
  fault: Fault;
  cause: string;
  attempts: number;
  prompts: number;
  hosts: string[];
  example: number;
}

export type ChunkMap = Record<PromptState | "first_prompt", number[]> & { chunks: number; chunks_per_cell: number };

export interface Throughput {
  start: string | null;
  step_seconds: number;
  done: number[];
  failed: number[];
}

export interface Pool {
  name: string;
  scheduler: string;
  queue: string | null;
  gpus: number;
  container: { runtime: string; image: string } | null;
  max_jobs: number;
  default: boolean;
  jobs: { queued: number; running: number };
  state: "ok" | "failing" | "blocked";
  reason: string | null;
}

export interface Gpu {
  uuid: string;
  name: string | null;
  driver: string | null;
  host: string;
  worker: string;
  fault: string | null;
  xids: number[] | null;
  energy_joules: number | null;
  energy_source: string | null;
  gauges: Record<string, Record<"min" | "mean" | "max" | "last", number | null> | null>;
  counters: Record<string, number | null>;
}

export interface Job {
  id: string;
  name: string;
  pool: string;
  scheduler: string;
  scheduler_id: string | null;
  state: "submitting" | "queued" | "running" | "done" | "failed" | "cancelled";
  reason: string | null;
  hosts: string[];
  loads: number;
  prompts: number;
  created_at: string;
  started_at: string | null;
  ended_at: string | null;
  accounting: (Values & { gpu?: Values | null; fields?: Values | null }) | null;
  time: Record<`${"queued" | "loading" | "computing" | "idle"}_seconds`, number | null> | null;
  energy: Record<"joules" | "idle_joules" | "gpu_seconds", number | null> | null;
  engine: Record<"cpu_seconds" | "peak_memory_bytes", number | null> | null;
  gpus: Gpu[] | null;
  metrics_notice: string | null;
}

export interface GpuSeries {
  worker: string;
  times: string[];
  series: Record<string, (number | null)[] | null>;
}

export interface Preview {
  count: number;
  reading: {
    format: string;
    encoding: string | null;
    sheet: string | null;
    delimiter: string | null;
    prompt_column: string | null;
    columns: { name: string; use: string }[] | null;
  };
  notices: string[];
  prompts: {
    prompt: string;
    id: unknown;
    seed: number | null;
    params: Values | null;
    meta: Values | null;
    error?: string;
  }[];
}

export interface Pull {
  model: string;
  file: string;
  bytes_done: number;
  bytes_total: number;
}
