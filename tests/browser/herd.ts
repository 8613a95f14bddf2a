// A real server in a folder of its own, and the browser that looks at it.
import { type ChildProcess, execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "@playwright/test";

export type { Page } from "@playwright/test";

export const root = resolve(import.meta.dirname, "../..");
const program = join(process.env.PROMPTHERD_TEST_BIN ?? join(root, "build/bin"), "promptherd");

export const landscapes = `python ${JSON.stringify(join(root, "tests/browser/landscapes.py"))}`;
export const puppet = `python -IS ${JSON.stringify(join(root, "tests/puppet_engine.py"))}`;
export const inferenceServer = `python -IS ${JSON.stringify(join(root, "tests/stand_ins/inference_server.py"))}`;

/** The path of the first of these that is on PATH. */
export const findProgram = (...names: string[]) =>
  execFileSync("sh", ["-c", names.map((name) => `command -v ${name}`).join(" || ")], { encoding: "utf8" }).trim();

export const launchOptions = {
  executablePath: findProgram("chromium", "chromium-browser"),
  args: ["--disable-gpu", "--disable-quic"],
};

export const launch = () => chromium.launch(launchOptions);

/** The limit only keeps a broken test from hanging. */
export async function until(condition: () => unknown, seconds = 120): Promise<void> {
  for (const end = Date.now() + seconds * 1000; !(await condition()); await sleep(50)) {
    if (Date.now() > end) throw new Error(`gave up waiting for ${condition}`);
  }
}

export class Herd {
  readonly folder = mkdtempSync(join(tmpdir(), "promptherd-browser-"));
  readonly home = join(this.folder, "home");
  readonly env: NodeJS.ProcessEnv = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("PROMPTHERD_"))),
    PROMPTHERD_HOME: this.home,
    CUDA_VISIBLE_DEVICES: "",
  };
  #server?: ChildProcess;

  write(name: string, text = ""): void {
    mkdirSync(this.home, { recursive: true, mode: 0o700 });
    writeFileSync(join(this.folder, name), text);
  }

  remove(name: string): void {
    rmSync(join(this.folder, name));
  }

  /** Gives the next server pretend GPUs. `setup` is Python that makes a StandInGpus of `herd`. */
  standInGpus(setup: string): void {
    const script = `
import json, pathlib, types
from stand_ins.gpus import StandInGpus
herd = types.SimpleNamespace(folder=pathlib.Path.cwd(), env={})
${setup}
print(json.dumps(herd.env))
`;
    const env = { ...process.env, PYTHONPATH: join(root, "tests") };
    Object.assign(this.env, JSON.parse(execFileSync("python", ["-c", script], { cwd: this.folder, env }).toString()));
  }

  get record(): { url: string; token: string; pid: number } {
    return JSON.parse(readFileSync(join(this.home, "server.json"), "utf8"));
  }

  async serve(): Promise<void> {
    const server = spawn(program, ["serve"], { env: this.env, cwd: this.folder, stdio: "ignore" });
    this.#server = server;
    await until(() => existsSync(join(this.home, "server.json")) && this.record.pid === server.pid);
  }

  async kill(): Promise<void> {
    if (this.#server?.kill("SIGKILL")) await once(this.#server, "exit");
  }

  async close(): Promise<void> {
    spawnSync(program, ["stop"], { env: this.env });
    await this.kill();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }

  cli(...words: string[]): string {
    return execFileSync(program, words, { env: this.env, cwd: this.folder, encoding: "utf8", stdio: "pipe" });
  }

  /** A link that signs in, as `promptherd dashboard` prints it. */
  link(...options: string[]): string {
    const { link, public_link } = JSON.parse(this.cli("dashboard", "--json", ...options));
    return public_link ?? link;
  }

  /** A GET, or with a body a POST. */
  async api(path: string, body?: object) {
    const { url, token } = this.record;
    const init = body && { method: "POST", body: JSON.stringify(body) };
    const response = await fetch(`${url}/api/v1${path}`, { ...init, headers: { Authorization: `Bearer ${token}` } });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }

  /** Returns the campaign's id. */
  async submit(body: object): Promise<string> {
    return (await this.api("/campaigns", { cwd: this.folder, ...body })).id;
  }

  async finish(id: string): Promise<void> {
    await until(async () => (await this.api(`/campaigns/${id}?wait=5`)).state !== "active");
  }
}
