// Twenty dashboards beside the workers. Browsers run on other machines than the server, so these are not browsers:
// each holds an event stream, and repeats the requests that a real page was seen to make.
import { readFileSync } from "node:fs";
import { Agent, get, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { type Herd, type Page, until } from "../browser/herd.ts";

const crowd = 20;
const roundMilliseconds = 8000;

interface Habit {
  requests: { at: number; path: string }[];
  tiles: number;
}

async function watchRealPage(herd: Herd, page: Page, campaign: string): Promise<Habit> {
  await page.goto(`${herd.record.url}/#/campaigns/${campaign}`);
  await page.locator(".tile, tbody tr").first().waitFor();
  await sleep(1000);
  const requests: Habit["requests"] = [];
  const start = Date.now();
  const note = (request: { url(): string }) => {
    const path = request.url().split("/api/v1")[1];
    if (path && !path.includes("/thumbnails/")) requests.push({ at: Date.now() - start, path });
  };
  page.on("request", note);
  await sleep(roundMilliseconds);
  page.off("request", note);
  const tiles = await page.locator(".tile").count();
  await page.goto("about:blank");
  return { requests, tiles };
}

async function imitate(herd: Herd, campaign: string, { requests, tiles }: Habit, place: number): Promise<void> {
  const { url, token } = herd.record;
  const options = {
    agent: new Agent({ keepAlive: true, maxSockets: 6 }),
    headers: { Authorization: `Bearer ${token}` },
  };
  const open = (path: string) =>
    new Promise<IncomingMessage>((resolve, reject) => {
      get(`${url}/api/v1${path}`, options, (reply) =>
        reply.statusCode === 200 ? resolve(reply) : reject(new Error(`${path}: ${reply.statusCode}`)),
      ).on("error", reject);
    });
  const seen = new Set<string>();
  const repeat = async ({ at, path }: Habit["requests"][number]) => {
    await sleep((at + (place * roundMilliseconds) / crowd) % roundMilliseconds);
    const body = await text(await open(path));
    if (tiles === 0 || !path.includes("/prompts")) return;
    const results: { files: string[] }[] = JSON.parse(body).items.slice(0, tiles);
    for (const name of results.flatMap(({ files }) => files).filter((name) => !seen.has(name))) {
      seen.add(name);
      (await open(`/campaigns/${campaign}/thumbnails/${name}`)).resume();
    }
  };
  const events = (await open("/events")).resume();
  await Promise.all([sleep(roundMilliseconds), ...requests.map(repeat)]);
  events.destroy();
  options.agent.destroy();
}

export function cpuSeconds(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ") ?? [];
  return (Number(fields[11]) + Number(fields[12])) / 100;
}

/** Takes turns with and without the crowd, while the campaign runs. */
export async function measureCrowd(
  name: string,
  herd: Herd,
  page: Page,
  campaign: string,
  rounds: number,
): Promise<void> {
  const done = async (): Promise<number> => (await herd.api(`/campaigns/${campaign}`)).counts.done;
  const before = await done();
  await until(async () => (await done()) > before + 30);
  const habit = await watchRealPage(herd, page, campaign);
  const turns: { size: number; rate: number; cpu: number }[] = [];
  for (let turn = 0; turn < 2 * rounds; ++turn) {
    // None, all, all, none: a drift in the machine's speed then hits both alike.
    const size = turn % 4 === 1 || turn % 4 === 2 ? crowd : 0;
    const start = { done: await done(), cpu: cpuSeconds(herd.record.pid), time: Date.now() };
    await Promise.all([
      sleep(roundMilliseconds),
      ...Array.from({ length: size }, (_, place) => imitate(herd, campaign, habit, place)),
    ]);
    const seconds = (Date.now() - start.time) / 1000;
    turns.push({
      size,
      rate: ((await done()) - start.done) / seconds,
      cpu: (cpuSeconds(herd.record.pid) - start.cpu) / seconds,
    });
  }
  if ((await herd.api(`/campaigns/${campaign}`)).state !== "active")
    throw new Error("the prompts ran out. Pass fewer rounds.");

  console.log(
    `With ${name}; a page makes ${habit.requests.length} requests in ${roundMilliseconds / 1000} s, thumbnails aside:`,
  );
  const [alone = 0, watched = 0] = [0, crowd].map((size) => {
    const own = turns.filter((turn) => turn.size === size);
    const mean = (key: "rate" | "cpu") => own.reduce((sum, turn) => sum + turn[key], 0) / own.length;
    const rates = own.map(({ rate }) => rate.toFixed(1)).join(", ");
    console.log(
      `  ${size} dashboards: ${mean("rate").toFixed(1)} results/s (${rates}), server at ${(100 * mean("cpu")).toFixed(0)} % of a core`,
    );
    return mean("rate");
  });
  console.log(`  The dashboards cost ${(100 * (1 - watched / alone)).toFixed(1)} % of the throughput.`);
}
