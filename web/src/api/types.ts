// Generated from the server's OpenAPI document. Do not edit it: run `./run exec npm --prefix web run generate`.

export type Reply =
  | Campaign
  | ChoiceTally
  | ComparedRows
  | DownloadOutcome
  | FailedPrompt
  | Failure
  | Forecast
  | Job
  | Manifest
  | Pool
  | Preview
  | Problem
  | Result
  | StoredSubmission
  | SweepShape
  | Totals
  | AttemptLog
  | ChunkMap
  | JobMetrics
  | ResultDetail
  | Throughput;
/**
 * A message as texts and mentions of fields, for a client that has its own names for those.
 */
export type Message = (
  | string
  | {
      value?: string;
      /**
       * The mention is advice to set the field. It may start a sentence.
       */
      verb?: "pass" | "Pass";
      field: string;
    }
)[];
export type CampaignId = string;
export type CampaignState = "active" | "blocked" | "paused" | "done" | "failed" | "cancelled";
export type Count = number;
export type NumberOrNull = number | null;
/**
 * How its prompts differ from those of the campaign that it updates.
 */
export type Updated = {
  from: CampaignId;
  kept: Count;
  changed: Count;
  new: Count;
  gone: Count;
  /**
   * Of the kept ones, those that had no result yet.
   */
  unfinished: number;
} | null;
export type CountOrNull = number | null;
export type TimeOrNull = string | null;
export type Time = string;
export type Texts = string[];
export type TextOrNull = string | null;
export type HookKind = "command" | "url";
export type Verdict = "same" | "different" | "unfinished" | "only_a" | "only_b";
export type Sha256 = string;
/**
 * The user's own, unique in its campaign.
 */
export type PromptId = string | number | null;
export type Seed = number;
export type PromptState = "pending" | "running" | "done" | "failed" | "cancelled";
export type ResultFlag = "cut" | "loop" | "empty" | "off_schema" | "input_cut";
export type Alignment = "id" | "prompt" | "index";
/**
 * Only the first costs an attempt.
 */
export type Fault = "prompt" | "engine" | "host" | "scheduler";
export type IntervalOrNull = Interval | null;
export type JobId = string;
export type Scheduler = string;
export type JobState = "submitting" | "queued" | "running" | "done" | "failed" | "cancelled";
export type EnergySource = "counter" | "power" | "mixed" | null;
export type Integers = number[];
export type WorkerId = string;
/**
 * Why the download stands still, and until when.
 */
export type DownloadWait = string | null;
export type ResultDetail = Result & {
  messages?: unknown;
  request_digest: Sha256;
  history: (Attempt & {
    fault: Fault | null;
  })[];
};

export interface Campaign {
  notice_parts?: Message[];
  /**
   * About the model or the prompts. Only the reply that stores the prompts has them.
   */
  notices?: string[];
  id: CampaignId;
  state: CampaignState;
  counts: Counts;
  flags: FlagCounts;
  gpu_hours: GpuHours;
  max_gpu_hours: NumberOrNull;
  /**
   * Null unless it has paused by itself.
   */
  pause_reason: "pilot" | "budget" | "engine_changed" | "update" | null;
  /**
   * The campaign of whose results its prompts are made.
   */
  from: string | null;
  /**
   * The last campaign that has updated it.
   */
  successor: string | null;
  /**
   * Only its sample runs for now.
   */
  piloting: boolean;
  /**
   * Its results may be of several versions of the engine.
   */
  mixes_versions: boolean;
  /**
   * Of a model: the parameter, or else what its first engine chose.
   */
  dtype: string | null;
  updated: Updated;
  /**
   * Its engine has asked for the rows' other columns.
   */
  reads_meta: boolean;
  /**
   * Prompts per second.
   */
  rate: number | null;
  seconds_left: CountOrNull;
  /**
   * Why nothing is running, or why it is blocked.
   */
  waiting: string | null;
  /**
   * Why it is blocked, or was when it was paused.
   */
  block_reason: string | null;
  next_try_at: TimeOrNull;
  /**
   * How many hold its prompts.
   */
  workers: number;
  excluded_hosts: {
    host: string;
    reason: string;
    next_try_at: Time;
  }[];
  /**
   * Failed prompts whose stored files are missing or were altered.
   */
  lost_results: {
    count: Count;
    /**
     * The first few.
     */
    files: string[];
  };
  energy: {
    joules: NumberOrNull;
    gpu_seconds: NumberOrNull;
    joules_per_image: NumberOrNull;
    joules_per_thousand_tokens: NumberOrNull;
  };
  /**
   * Of the failed prompts, those that were refused at submission. No retry runs them.
   */
  refused: number;
  pools: Texts;
  /**
   * Null for an engine that declares none.
   */
  task: "generate" | "embed" | "image" | null;
  revision: TextOrNull;
  model_folder: TextOrNull;
  /**
   * What starts an inference server or a Python library.
   */
  engine_command: string | null;
  /**
   * With the engine's defaults.
   */
  effective_params: {
    [k: string]: unknown;
  };
  /**
   * A digest of what decides the answers.
   */
  engine_version: string | null;
  /**
   * Which hooks it has, without what may be secret.
   */
  notify: {
    hooks: HookKind[];
    deliveries: Delivery[];
  } | null;
  created_at: Time;
  progressed_at: Time;
  model: TextOrNull;
  engine: TextOrNull;
  engine_arg: Texts;
  server: TextOrNull;
  concurrency: CountOrNull;
  gpus_per_engine: Count;
  command: TextOrNull;
  script: TextOrNull;
  outputs: TextOrNull;
  inputs: Texts;
  cwd: TextOrNull;
  params: {
    [k: string]: unknown;
  };
  name: string;
  seed: Count;
  chunk_size: CountOrNull;
  max_attempts: Count;
  /**
   * In seconds.
   */
  prompt_timeout: number;
  /**
   * In seconds.
   */
  load_timeout: number;
}
/**
 * Of prompts.
 */
export interface Counts {
  total: Count;
  pending: Count;
  running: Count;
  done: Count;
  failed: Count;
  cancelled: Count;
}
/**
 * How many results have each flag.
 */
export interface FlagCounts {
  cut: Count;
  loop: Count;
  empty: Count;
  off_schema: Count;
  input_cut: Count;
}
/**
 * They are 0 on a CPU.
 */
export interface GpuHours {
  allocated: number;
  computing: number;
}
export interface Delivery {
  /**
   * Only the route for hooks shows it.
   */
  output?: string | null;
  event_id: string;
  event: "ended" | "blocked";
  hook: HookKind;
  state: "pending" | "delivered" | "failed";
  attempts: Count;
  error: TextOrNull;
  created_at: Time;
  next_try_at: TimeOrNull;
}
export interface ChoiceTally {
  choices: {
    name: string;
    count: Count;
    confidence_sum: number;
  }[];
  /**
   * The results in each tenth of the probabilities.
   */
  by_confidence: Count[];
  cursor: string;
  complete: boolean;
}
export interface ComparedRows {
  items: {
    verdict: Verdict;
    results: (Result | null)[];
  }[];
  next_cursor: TextOrNull;
  aligned_by: Alignment;
  /**
   * All prompts were read.
   */
  complete: boolean;
  settings: {
    name: string;
    values: unknown[];
  }[];
  counts: VerdictCounts;
}
export interface Result {
  /**
   * The parsed answer, under a json_schema.
   */
  json?: {
    [k: string]: unknown;
  };
  /**
   * Each choice's probability.
   */
  choices?: {
    [k: string]: number;
  };
  logprobs?: (TokenLogprob & {
    top: TokenLogprob[];
  })[];
  reasoning?: string;
  /**
   * The whole conversation, if it had several turns.
   */
  messages?: {
    [k: string]: unknown;
  }[];
  /**
   * The user's turns, if there were several.
   */
  turns?: string[];
  /**
   * The keys of `meta` that the engine gave.
   */
  engine_meta?: string[];
  /**
   * The files that went with the prompt.
   */
  attachments?: {
    name: string;
    size: Count;
    sha256: Sha256;
  }[];
  tool_calls?: {
    [k: string]: unknown;
  }[];
  embedding?: number[];
  index: Count;
  id: PromptId;
  prompt: string;
  seed: Seed;
  state: PromptState;
  text: TextOrNull;
  files: Texts;
  error: TextOrNull;
  /**
   * The charged attempts, and the success.
   */
  attempts: number;
  /**
   * The prompt's keys and the engine's. Where both have one, the engine's is engine_KEY.
   */
  meta: {
    [k: string]: unknown;
  };
  /**
   * What this prompt set on top of the campaign's.
   */
  params: {
    [k: string]: unknown;
  };
  flags: ResultFlag[];
  /**
   * The short digest of the engine's version.
   */
  made_by: string | null;
}
export interface TokenLogprob {
  token: string;
  logprob: number;
}
export interface VerdictCounts {
  same: Count;
  different: Count;
  unfinished: Count;
  only_a: Count;
  only_b: Count;
}
export interface DownloadOutcome {
  error: TextOrNull;
  /**
   * `unknown` until the link is followed, and after a restart. `dropped` if the client left before the end.
   */
  state: "unknown" | "sending" | "sent" | "failed" | "dropped";
}
export interface FailedPrompt {
  index: Count;
  /**
   * Its start.
   */
  prompt: string;
  state: PromptState;
  error: string;
}
export interface Failure {
  id: string;
  fault: Fault;
  attempts: Count;
  prompts: Count;
  hosts: Texts;
  /**
   * The first line of the example's error.
   */
  cause: string;
  /**
   * Other prompts have other numbers or quotations in that line.
   */
  varies: boolean;
  /**
   * These prompts never ran: they were refused at submission, or their sources failed.
   */
  refused: boolean;
  /**
   * How many prompts have no result, and last ended so. 0 means that it was overcome.
   */
  present: number;
  /**
   * Of those, the ones that have failed for good.
   */
  failed: number;
  /**
   * The place in the example's `history`.
   */
  example_attempt: number | null;
  /**
   * The index of one such prompt.
   */
  example: number;
}
/**
 * Of the whole campaign, its pilot included.
 */
export interface Forecast {
  sample: Count;
  prompts: Count;
  workers: Count;
  gpu_hours: IntervalOrNull;
  computing_seconds: Interval;
  seconds: Interval;
  joules: IntervalOrNull;
  bytes: Interval;
  cut: Interval;
  failed: Interval;
  /**
   * Set if answers that may run on to so many tokens make the intervals wide.
   */
  token_limit: number | null;
}
/**
 * For 95 % confidence.
 */
export interface Interval {
  estimate: number;
  low: number;
  high: number;
}
export interface Job {
  id: JobId;
  name: string;
  pool: string;
  scheduler: Scheduler;
  scheduler_id: TextOrNull;
  cluster: TextOrNull;
  state: JobState;
  /**
   * Why it waits, or why it ended.
   */
  reason: string | null;
  /**
   * Why the server gave it up, if it did.
   */
  code: "stuck" | "never_called" | null;
  hosts: Texts;
  /**
   * Where it was asked not to start.
   */
  excluded_hosts: string[];
  /**
   * How often an engine got ready.
   */
  loads: number;
  /**
   * The attempts that were seen to their end.
   */
  prompts: number;
  created_at: Time;
  started_at: TimeOrNull;
  ended_at: TimeOrNull;
  /**
   * The scheduler's record, once the job has ended.
   */
  accounting: {
    state: string;
    host: TextOrNull;
    exit_code: NumberOrNull;
    wall_seconds: NumberOrNull;
    cpu_seconds: NumberOrNull;
    max_memory_bytes: NumberOrNull;
    /**
     * Under the scheduler's names, in its units.
     */
    gpu: {
      [k: string]: unknown;
    };
    /**
     * The whole record.
     */
    fields: {
      [k: string]: unknown;
    };
  } | null;
  time: {
    queued_seconds: number;
    loading_seconds: NumberOrNull;
    computing_seconds: NumberOrNull;
    idle_seconds: NumberOrNull;
  };
  energy: {
    joules: NumberOrNull;
    idle_joules: NumberOrNull;
    loading_joules: NumberOrNull;
    gpu_seconds: NumberOrNull;
    source: EnergySource;
  };
  engine: {
    cpu_seconds: NumberOrNull;
    peak_memory_bytes: CountOrNull;
  };
  gpus: Gpu[];
  /**
   * Why a GPU is not measured.
   */
  metrics_notice: string | null;
}
export interface Gpu {
  uuid: string;
  name: TextOrNull;
  driver: TextOrNull;
  memory_bytes: CountOrNull;
  /**
   * Of its card's power: less than 1 for a MIG instance.
   */
  share: number | null;
  gauges: {
    [k: string]: Gauge;
  };
  counters: {
    [k: string]: NumberOrNull;
  };
  xids: Integers;
  /**
   * Why it must not be used.
   */
  fault: string | null;
  host: string;
  worker: WorkerId;
  energy_joules: NumberOrNull;
  energy_source: EnergySource;
  sampled_at: TimeOrNull;
}
export interface Gauge {
  min: NumberOrNull;
  mean: NumberOrNull;
  max: NumberOrNull;
  last: NumberOrNull;
}
export interface Manifest {
  campaign: CampaignId;
  created_at: Time;
  model: TextOrNull;
  revision: TextOrNull;
  model_folder: TextOrNull;
  engine: string;
  task: TextOrNull;
  /**
   * Of the engine, by the digest that a result's `made_by` has.
   */
  versions: {
    [k: string]: unknown;
  };
  /**
   * With the engine's defaults.
   */
  params: {
    [k: string]: unknown;
  };
  seed: Seed;
  /**
   * The name, path, size and sha256 of the prompts, and the options that read them.
   */
  input: {
    [k: string]: unknown;
  } | null;
  counts: Counts;
  flags: FlagCounts;
  tokens: {
    prompt: Count;
    completion: Count;
  };
  gpu_hours: GpuHours;
  computing_seconds: number;
  energy: {
    joules: NumberOrNull;
    joules_per_image: NumberOrNull;
    joules_per_thousand_tokens: NumberOrNull;
  };
  gpus: Texts;
  /**
   * The versions of each program and library.
   */
  software: {
    [k: string]: Texts;
  };
  updated: Updated;
  /**
   * The fields of its submission that differ from their defaults.
   */
  settings: {
    [k: string]: unknown;
  };
  /**
   * All of this as a paragraph.
   */
  methods: string;
}
export interface Pool {
  name: string;
  scheduler: Scheduler;
  queue: TextOrNull;
  gpus: Count;
  gpus_per_engine: Count;
  engine: TextOrNull;
  device: "auto" | "cuda" | "cpu";
  container: {
    runtime: string;
    image: string;
  } | null;
  shared_filesystem: boolean;
  max_jobs: Count;
  default: boolean;
  jobs: {
    queued: Count;
    running: Count;
  };
  state: "ok" | "failing" | "blocked";
  reason: TextOrNull;
}
export interface Preview {
  /**
   * With `check` and `update`: what it would take over, unless a LoRA or a VAE must be fetched to tell.
   */
  update?: {
    from: CampaignId;
    kept: Count;
    changed: Count;
    new: Count;
    gone: Count;
    /**
     * Of the kept ones, those that have no result yet.
     */
    unfinished: number;
    /**
     * False if no result holds, since the engine's version differs.
     */
    same_engine: boolean;
  };
  count: Count;
  reading: {
    format:
      | "text"
      | "csv"
      | "tsv"
      | "json"
      | "jsonl"
      | "xlsx"
      | "parquet"
      | "arrow"
      | "recipe"
      | "list"
      | "campaign"
      | "stored";
    encoding: TextOrNull;
    delimiter: TextOrNull;
    sheet: TextOrNull;
    header_line: CountOrNull;
    prompt_column: TextOrNull;
    columns: {
      name: string;
      use: "prompt" | "id" | "seed" | "param" | "meta";
    }[];
  };
  notices: Texts;
  notice_parts: Message[];
  /**
   * @maxItems 5
   */
  prompts: {
    messages?: unknown;
    turns?: Texts;
    error_parts?: Message;
    attachments?: {
      path?: string;
      name: string;
      size: Count;
      sha256: Sha256;
    }[];
    /**
     * Why it would be stored as failed.
     */
    error?: string;
    prompt: string;
    id: PromptId;
    seed: Seed;
    params: {
      [k: string]: unknown;
    };
    meta: {
      [k: string]: unknown;
    };
  }[];
}
export interface Problem {
  /**
   * Of a file that a preview refuses, if they are known.
   */
  columns?: string[];
  type: string;
  title: string;
  status: number;
  /**
   * The cause and the mend. It calls a field by its key.
   */
  detail: string;
  parts: Message;
  /**
   * A word for the cause. It is the title in snake case unless there is a finer one.
   */
  code: string;
  /**
   * The key or the parameter that is at fault.
   */
  field: string | null;
  /**
   * Of the file of prompts, or the row of its sheet.
   */
  line: number | null;
}
export interface StoredSubmission {
  id: string;
  name: string;
  model: string;
  /**
   * It waits until the server is woken.
   */
  state: "downloading" | "waiting" | "failed";
  error: TextOrNull;
  error_parts: Message | null;
  idempotency_key: TextOrNull;
  created_at: Time;
  bytes_done: Count;
  bytes_total: Count;
  waiting: DownloadWait;
}
export interface SweepShape {
  parameters: Texts;
  repeat: Count;
  /**
   * How many prompts in a row are made of one.
   */
  variations: number;
}
export interface Totals {
  campaigns: Count;
  troubled: Count;
  counts: Counts;
  joules: NumberOrNull;
  /**
   * Changes when a campaign ends, or one that has ended changes or goes.
   */
  stamp: string;
}
export interface AttemptLog {
  job: JobId;
  text: string;
  /**
   * False if the log notes no such failure. The text is then its end.
   */
  exact: boolean;
}
export interface ChunkMap {
  chunks: Count;
  chunks_per_cell: Count;
  first_prompt: Integers;
  pending: Integers;
  running: Integers;
  done: Integers;
  failed: Integers;
  cancelled: Integers;
}
export interface JobMetrics {
  gpus: {
    uuid: string;
    name: TextOrNull;
    worker: WorkerId;
    times: Time[];
    series: {
      [k: string]: NumberOrNull[];
    };
  }[];
}
export interface Attempt {
  outcome: "running" | "done" | "failed" | "lost" | "released" | "cancelled";
  error: TextOrNull;
  worker: WorkerId;
  job: JobId;
  host: string;
  started_at: TimeOrNull;
  ended_at: TimeOrNull;
}
export interface Throughput {
  start: TimeOrNull;
  step_seconds: Count;
  done: Integers;
  failed: Integers;
}
