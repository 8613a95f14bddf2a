// How quick the dashboard is with a million prompts, and what twenty of them cost the workers:
//   ./run build && ./run exec scripts/npm-install tests/browser && ./run exec node tests/bench/dashboard.ts [ROUNDS]
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { Herd, landscapes, launch, until } from "../browser/herd.ts";
import { cpuSeconds, measureCrowd } from "./dashboard_crowd.ts";

const count = 1_000_000;
const skipped = 700_000;
const rounds = Number(process.argv[2] ?? 2);

// It answers at once, so that the server is what limits the workers.
const instantEngine = `
import json, sys
print('{"ready": true, "capacity": 64}', flush=True)
for request in map(json.loads, sys.stdin):
    print(json.dumps({"id": request["id"], "text": request["prompt"].upper() * 3}), flush=True)
`;

/** Running all those prompts would take many minutes, so their rows are written as a day's run would leave them. */
function skipAhead(herd: Herd, id: number, text = "upper(prompt || prompt || prompt)", extras = "NULL"): void {
  const db = new DatabaseSync(join(herd.home, "promptherd.db"));
  const chosen = `campaign_id = ${id} AND prompt_index < ${skipped} AND state = 'pending'`;
  const fails = "prompt_index % 50000 = 49999";
  const time = `${Date.now() - 86_400_000} + prompt_index * 123`;
  db.exec(`
    BEGIN;
    INSERT INTO results (campaign_id, prompt_index, lease_id, text, extras)
      SELECT ${id}, prompt_index, 1, ${text}, ${extras} FROM prompts WHERE ${chosen} AND NOT ${fails};
    INSERT OR IGNORE INTO attempts (campaign_id, prompt_index, lease_id, host, outcome, fault, error, started_at, ended_at)
      SELECT ${id}, prompt_index, 1, 'node', iif(${fails}, 'failed', 'done'), iif(${fails}, 'prompt', NULL),
             iif(${fails}, 'too long', NULL), ${time}, ${time} FROM prompts WHERE ${chosen};
    UPDATE prompts SET state = iif(${fails}, 'failed', 'done'), attempts = 1 WHERE ${chosen};
    UPDATE chunks SET (pending, done, failed) = (
      SELECT sum(state = 'pending'), sum(state = 'done'), sum(state = 'failed') FROM prompts
      WHERE campaign_id = ${id} AND prompt_index BETWEEN first_prompt AND first_prompt + size - 1) WHERE campaign_id = ${id};
    UPDATE campaigns SET (pending, done, failed) = (
      SELECT sum(pending), sum(done), sum(failed) FROM chunks WHERE campaign_id = ${id}) WHERE id = ${id};
    DELETE FROM throughput WHERE campaign_id = ${id};
    INSERT INTO throughput SELECT ${id}, ended_at / 1000, sum(outcome = 'done'), sum(outcome = 'failed') FROM attempts
      WHERE campaign_id = ${id} GROUP BY 2;
    COMMIT;`);
  db.close();
}

const herd = new Herd();
const browser = await launch();
try {
  herd.write("home/promptherd.toml", "[pools.local]\nmax_jobs = 2\n");
  herd.write("engine.py", instantEngine);
  const lines = Array.from({ length: count }, (_, index) => `Question ${index}: what do you make of this number?\n`);
  herd.write("prompts.txt", lines.join(""));
  await herd.serve();
  herd.cli("submit", "prompts.txt", "--command", "python engine.py");
  const counts = async (id: string) => (await herd.api(`/campaigns/${id}`)).counts;
  const pause = async (id: string) => {
    await herd.api(`/campaigns/${id}/pause`, {});
    await until(async () => (await counts(id)).running === 0);
  };
  await until(async () => (await counts("c1")).done > 0);
  await pause("c1");
  await herd.kill();
  skipAhead(herd, 1);
  await herd.serve();

  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.goto(herd.link());
  await page.locator(".campaign-row").waitFor();

  /** From the start of a full page load until all of `selectors` are there. */
  const timeView = async (name: string, hash: string, ...selectors: string[]) => {
    await page.goto("about:blank");
    const before = cpuSeconds(herd.record.pid);
    await page.goto(`${herd.record.url}/${hash}`, { waitUntil: "commit" });
    const isThere = (all: string[]) => all.every((one) => document.querySelector(one)) && performance.now();
    const time = await (await page.waitForFunction(isThere, selectors)).jsonValue();
    const cpu = 1000 * (cpuSeconds(herd.record.pid) - before);
    console.log(
      `${name.padEnd(46)} ${Number(time).toFixed(0).padStart(5)} ms; the server used ${cpu.toFixed(0)} ms of CPU`,
    );
  };

  const timeScrolling = async (name: string) => {
    const frames = await page.evaluate(async () => {
      const times: number[] = [];
      for (let frame = 0; frame < 300; ++frame) {
        times.push(await new Promise(requestAnimationFrame));
        scrollBy(0, 40);
      }
      return times.slice(1).map((time, place) => time - (times[place] ?? 0));
    });
    const at = (share: number) => frames.sort((a, b) => a - b)[Math.floor(share * frames.length)]?.toFixed(0);
    const distance = await page.evaluate(() => scrollY);
    console.log(`${name}, over ${distance} px: a frame takes ${at(0.5)} ms in the median, ${at(0.95)} ms at 95 %`);
  };

  console.log("A million prompts:", await counts("c1"));
  const campaign = [".map i", ".plot canvas", "tbody tr"];
  await timeView("Campaigns", "#/", ".campaign-row");
  await timeView("The campaign, with map, chart and results", "#/campaigns/c1", ...campaign);
  await timeScrolling("Scrolling the table");
  await timeView("Its prompts from the middle on", "#/campaigns/c1?state=all&from=500000", ...campaign);
  await timeView("Its failed prompts", "#/campaigns/c1?state=failed", ...campaign);
  await timeView("A search with many hits", "#/campaigns/c1?text=77", ...campaign);
  await timeView("A search whose one hit is the last prompt", "#/campaigns/c1?text=999999", ...campaign);
  await timeView("One result", "#/campaigns/c1?open=600000", ".stage p");
  await timeView("Its jobs", "#/campaigns/c1?tab=jobs", ".track");
  await timeView("Failures", "#/failures", ".cause .facts");
  await timeView("Cluster", "#/cluster", ".track");
  await timeView("A job", "#/jobs/j1", ".output");
  await timeView("New campaign", "#/new", "textarea");

  const prompts = Array.from({ length: 20_000 }, () => "A lake at dawn");
  await herd.submit({ command: landscapes, params: { size: 512 }, chunk_size: 4, prompts });
  await measureCrowd("an engine that draws 512-pixel PNGs", herd, page, "c2", rounds);
  await pause("c2");
  await timeView("A gallery, until its first thumbnail", "#/campaigns/c2", ".tile img");
  await timeScrolling("Scrolling the gallery");

  // Two more campaigns of a million. One has the first one's prompts, shifted so that no index matches.
  // The other is a sweep of labels.
  const questions = (from: number, to: number) => ({
    recipe: { template: "Question {n}: what do you make of this number?", variables: { n: { from, to } } },
    command: "python engine.py",
    paused: true,
  });
  await herd.submit({ ...questions(1, count), params: { temperature: 0.5 } });
  await herd.submit({ ...questions(1, count / 4), sweep: { temperature: [0, 0.3, 0.6, 0.9] } });
  await herd.kill();
  skipAhead(herd, 3, "upper(prompt || prompt || iif(prompt_index % 10, prompt, 'no'))");
  const yes = "(prompt_index % 100 + 0.5) / 100";
  skipAhead(
    herd,
    4,
    `iif(${yes} > 0.5, 'yes', 'no')`,
    `json_object('choices', json_object('yes', ${yes}, 'no', 1 - ${yes}))`,
  );
  await herd.serve();
  for (let index = 0; index < skipped; index += 3500) {
    const { url, token } = herd.record;
    const init = { method: "PUT", headers: { Authorization: `Bearer ${token}` } };
    await fetch(`${url}/api/v1/campaigns/c1/stars/${index}`, init);
  }
  const compared = [".differences tbody tr", ".compared .said"];
  await timeView("Two campaigns compared", "#/compare?campaigns=c1,c3", ...compared);
  await timeView("The answers that differ", "#/compare?campaigns=c1,c3&verdict=different", ...compared);
  // The server goes on to compare all prompts, which would slow the views that follow.
  const untilCounted = (hash: string) =>
    page.goto(`${herd.record.url}/${hash}`).then(() => page.locator("[data-complete]").waitFor({ timeout: 0 }));
  await untilCounted("#/compare?campaigns=c1,c3");
  await timeView("Until all of both are compared", "#/compare?campaigns=c1,c3&align=prompt", "[data-complete]");
  await timeView("Three campaigns compared", "#/compare?campaigns=c1,c3,c4", ...compared);
  await untilCounted("#/compare?campaigns=c1,c3,c4");
  await timeView("A sweep's grid, with its labels", "#/campaigns/c4", ".sweep .cell", ".labels tbody tr");
  await timeView("The grid from the middle on", "#/campaigns/c4?from=500000", ".sweep .cell");
  await timeView("One label's doubtful results", "#/campaigns/c4?choice=no&below=60", ".answers tbody tr");
  await timeView("200 starred results", "#/campaigns/c1?starred=true", ".answers tbody tr", ".selection button");
  await timeView("A result within a search", "#/campaigns/c1?text=77&open=677000", ".stage mark");

  herd.cli("submit", "prompts.txt", "--command", "python engine.py");
  await measureCrowd("an engine that answers at once", herd, page, "c5", rounds);
} finally {
  await browser.close();
  await herd.close();
}
