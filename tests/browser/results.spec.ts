import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, type Page } from "@playwright/test";
import { expectAccessible, forgiveFailedRequests, imageWidths, press, test } from "./fixtures.ts";
import { type Herd, landscapes, puppet, root, until } from "./herd.ts";

const judge = `python -IS ${JSON.stringify(join(root, "tests/browser/judge.py"))}`;

const indices = (page: Page) => page.locator(".answers tbody td:first-child");
const matches = (page: Page) => page.getByRole("status", { name: "Matches" });
const opened = (page: Page) => page.locator(".viewer h2");
const star = (page: Page, index: number, campaign = "c1") =>
  page.getByRole("button", { name: `Star #${index} of ${campaign}` });

async function run(herd: Herd, body: object): Promise<void> {
  await herd.finish(await herd.submit({ command: judge, ...body }));
}

async function visit(page: Page, herd: Herd, hash: string, ...options: string[]): Promise<void> {
  await page.goto(herd.link(...options));
  await expect(page.locator(".campaign-row").first()).toBeVisible();
  await page.evaluate((to) => location.assign(to), hash);
}

async function save(page: Page, button: string) {
  const [file] = await Promise.all([page.waitForEvent("download"), press(page, button)]);
  return { name: file.suggestedFilename(), path: await file.path() };
}

async function expectNoSideScroll(page: Page): Promise<void> {
  await page.setViewportSize({ width: 360, height: 740 });
  await expect.poll(() => page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(360);
}

test("campaigns are compared side by side, with the settings that differ", async ({ page, herd }) => {
  const prompts = ["hello!", "a cat", "a dog", ...Array.from({ length: 30 }, (_, index) => `item ${index}!`)];
  await run(herd, { name: "Calm", prompts, params: { tone: "calmly" } });
  await run(herd, { name: "Loud", prompts: prompts.toReversed(), params: { tone: "loudly" } });
  await run(herd, { name: "Short", prompts: ["a cat", "a cow!"], params: { tone: "calmly" } });
  await visit(page, herd, "#/campaigns/c1");
  await page.getByRole("link", { name: "Compare" }).click();
  await expect(page.getByText("Add another campaign")).toBeVisible();
  await expectAccessible(page);
  await page.getByLabel("Add a campaign").selectOption("c2");

  const verdicts = page.getByRole("navigation", { name: "Answers" }).getByRole("link");
  const rows = page.locator(".compared");
  await expect(page.getByRole("row", { name: /^tone/ }).getByRole("cell")).toHaveText(["calmly", "loudly"]);
  await expect(verdicts).toHaveText(["All 33", "Different 2", "Same 31"]);
  await press(page, "Show more");
  await expect(rows).toHaveCount(33);
  await verdicts.getByText("Different").click();
  await expect(rows.locator("h3")).toHaveText(["a cat", "a dog"]);
  await expect(rows.first().locator("mark")).toHaveText(["calmly", "loudly"]);
  await expectAccessible(page);

  await page.getByRole("link", { name: "c1 #1", exact: true }).click();
  await expect(page.locator(".stage")).toHaveText("You said a cat calmly today.");
  await page.keyboard.press("ArrowRight");
  await expect(opened(page)).toHaveText("c2 #31");
  await expect(page.locator(".stage")).toHaveText("You said a cat loudly today.");
  await page.keyboard.press("s");
  await page.keyboard.press("Escape");
  await expect(star(page, 31, "c2")).toHaveAttribute("aria-pressed", "true");

  await page.getByLabel("Add a campaign").selectOption("c3");
  await expect(verdicts).toHaveText(["All 34", "Different 2", "Same 0", "Not in all 32"]);
  await page.reload();
  await expect(rows.last().locator(".side")).toHaveText([/calmly/, /loudly/, "Not in c3"]);
  await expectNoSideScroll(page);
  await expectAccessible(page);
});

test("campaigns that word their prompts differently are matched by position, beyond the first thousands", async ({
  page,
  herd,
}) => {
  for (const word of ["Say", "Tell"]) {
    const prompts = Array.from({ length: 2100 }, (_, index) => `${word} ${index}`);
    await herd.submit({ command: judge, prompts, paused: true });
  }
  await visit(page, herd, "#/compare?campaigns=c1,c2");
  await page.getByRole("link", { name: "Match by position" }).click();
  await expect(page.getByRole("link", { name: "Unfinished 2,100" })).toBeVisible();
  await expect(page.locator(".compared").first()).toContainText(/Say 0.*Tell 0/);
});

test("a sweep is a grid of prompts by values, and is saved as one picture", async ({ page, herd }) => {
  const prompts = ["Hills at dawn", "A lake at night"];
  await run(herd, { command: landscapes, prompts, sweep: { format: ["png", "jpeg"], size: [64, 80, 96] } });
  await visit(page, herd, "#/campaigns/c1");
  const grid = page.getByRole("table", { name: "Sweep" });
  await expect(grid.getByRole("columnheader")).toHaveText(["Prompt", "size 64", "size 80", "size 96"]);
  await expect(grid.getByRole("rowheader")).toHaveText(
    prompts.flatMap((prompt) => [`format png${prompt}`, `format jpeg${prompt}`]),
  );
  await grid.scrollIntoViewIfNeeded();
  await expect.poll(async () => (await imageWidths(page, ".sweep")).slice(0, 6)).toEqual([64, 80, 96, 64, 80, 96]);
  await expectAccessible(page);

  await page.getByLabel("Columns").selectOption("format");
  await expect(grid.getByRole("columnheader")).toHaveText(["Prompt", "format png", "format jpeg"]);
  const { name, path } = await save(page, "Save as one picture");
  expect(name).toBe("c1-sweep.png");
  // The top of each cell is sky: bright at dawn, and dark at night.
  const script = `
import json, sys
from PIL import Image
picture = Image.open(sys.argv[1]).convert("L")
top = picture.height - 6 * 264
print(json.dumps([picture.width, [[picture.getpixel((8 + 264 * x + 5, top + 264 * y + 5)) > 70 for x in (1, 2)] for y in range(6)]]))`;
  const [width, isBright] = JSON.parse(execFileSync("python", ["-c", script, path], { encoding: "utf8" }));
  expect(width).toBe(8 + 3 * 264);
  expect(isBright).toEqual([...Array(3).fill([true, true]), ...Array(3).fill([false, false])]);

  await grid.getByRole("link", { name: "#4", exact: true }).click();
  await expect(page.locator(".about")).toContainText("formatjpegsize80");
  await page.keyboard.press("Escape");
  await page.getByRole("searchbox").fill("lake");
  await expect(page.locator(".tile")).toHaveCount(6);
  await page.getByRole("link", { name: "Grid" }).click();
  await expect(grid).toBeVisible();
  await expectNoSideScroll(page);
});

test("a grid's rows are as high as its pictures @firefox", async ({ page, herd }) => {
  await run(herd, { command: landscapes, prompts: ["Hills", "Dunes"], sweep: { size: [64, 80] } });
  await visit(page, herd, "#/campaigns/c1");
  await expect(page.locator(".sweep .picture")).toHaveCount(4);
  const [first, , below] = await page
    .locator(".sweep .picture")
    .evaluateAll((frames) => frames.map((frame) => frame.getBoundingClientRect().toJSON()));
  expect(first.height).toBeGreaterThan(100);
  expect(below.top).toBeGreaterThan(first.bottom);
});

test("a long sweep of seeds has pages, and a row for each run", async ({ page, herd }) => {
  const prompts = Array.from({ length: 61 }, (_, index) => `item ${index}`);
  await run(herd, { prompts, sweep: { seed: [7, 8] }, repeat: 2 });
  await visit(page, herd, "#/campaigns/c1");
  const grid = page.getByRole("table", { name: "Sweep" });
  await expect(grid.getByRole("rowheader")).toHaveCount(120);
  await press(page, "Later prompts");
  await expect(grid.getByRole("rowheader")).toHaveText(["run 1item 60", "run 2item 60"]);
  await expect(grid.getByRole("columnheader")).toHaveText(["Prompt", "seed 7", "seed 8"]);
  await expect(grid.getByRole("cell")).toHaveText(Array(4).fill(/You said item 60/));
  await expectAccessible(page);
  expect((await save(page, "Save this page as one picture")).name).toBe("c1-sweep-240.png");
});

test("starred results are kept by the server, exported and redrawn", async ({ page, herd }) => {
  await run(herd, { name: "Views", command: landscapes, prompts: ["Hills", "A lake", "Dunes", "A forest"] });
  await visit(page, herd, "#/campaigns/c1?state=all");
  for (const index of [0, 1, 0]) await star(page, index).click();
  await page.getByRole("link", { name: "A forest" }).click();
  await expect(opened(page)).toHaveText("#3");
  await page.keyboard.press("s");
  await page.keyboard.press("Escape");
  await expect.poll(() => herd.api("/campaigns/c1/stars")).toEqual({ indices: [1, 3] });

  await page.goto("about:blank");
  await herd.kill();
  await herd.serve();
  await visit(page, herd, "#/campaigns/c1");
  await page.getByRole("link", { name: "Starred: 2" }).click();
  await expect(page.locator(".tile")).toHaveText([/A lake/, /A forest/]);
  await expectAccessible(page);
  await press(page, "Export 2 starred");
  const { name, path } = await save(page, "Download");
  expect(name).toBe("c1-Views-starred.zip");
  const list = "import sys, zipfile; print(*zipfile.ZipFile(sys.argv[1]).namelist(), end='')";
  expect(execFileSync("python", ["-c", list, path], { encoding: "utf8" })).toBe(
    "results.jsonl 00000001_landscape.png 00000003_landscape.png",
  );

  await page.getByRole("link", { name: "Redraw 2 starred" }).click();
  await press(page, "Run 2 prompts");
  await expect(page.locator(".heading")).toContainText("c2 · ");
  const { items } = await herd.api("/campaigns/c2/prompts");
  expect(items).toMatchObject([{ prompt: "A lake" }, { prompt: "A forest" }]);
  expect(items.map(({ seed }: { seed: number }) => seed)).not.toEqual([1, 3]);

  await page.evaluate(() => localStorage.clear());
  await page.goto("about:blank");
  await visit(page, herd, "#/campaigns/c1?starred=true", "--read-only");
  await expect(page.getByRole("img", { name: "Starred" })).toHaveCount(2);
  await expect(page.locator("button.star, a[href*=again]")).toHaveCount(0);
});

test("labels have a distribution and a confidence, and both are filters", async ({ page, herd }) => {
  await run(herd, { prompts: [0.95, 0.25, 0.55, 0.75].map((yes) => `label ${yes}`) });
  await visit(page, herd, "#/campaigns/c1?state=all");
  const labels = page.getByRole("region", { name: "Labels" });
  await expect(labels.locator("tbody tr")).toHaveText(["yes3 (75%)75%", "no1 (25%)75%"]);
  await expect(page.locator(".answers tbody td:nth-child(3)")).toHaveText(["yes 95%", "no 75%", "yes 55%", "yes 75%"]);
  await labels.getByRole("link", { name: "yes" }).click();
  await expect(indices(page)).toHaveText(["0", "2", "3"]);
  await labels.getByRole("link", { name: "2 results from 70% to 80%" }).click();
  await expect(indices(page)).toHaveText(["2", "3"]);
  await expect(matches(page)).toHaveText("2 of 4 prompts");
  await expectAccessible(page);
  await page.getByRole("link", { name: "Label: yes: clear" }).click();
  await expect(indices(page)).toHaveText(["1", "2", "3"]);

  await herd.api("/campaigns/c1/prompts", { prompts: ["label 0"] });
  await expect(labels.locator("tbody tr")).toHaveText(["yes3 (60%)75%", "no2 (40%)87%"]);
  await expectNoSideScroll(page);
});

test("JSON is shown as columns, and long integers keep every digit @firefox", async ({ page, herd }) => {
  const lines = ['{"id": 1790000000000000123, "prompt": "json zebra", "post": 1790000000000000457}', '"fail on"'];
  herd.write("prompts.jsonl", lines.join("\n"));
  herd.cli("submit", "prompts.jsonl", "--command", judge);
  await herd.finish("c1");
  await visit(page, herd, "#/campaigns/c1?state=all");
  const titles = ["#", "Prompt", "name", "size.legs", "tags", "code", "State"];
  await expect(page.getByRole("columnheader")).toHaveText(titles);
  const cells = (row: number) => page.locator(".answers tbody tr").nth(row).getByRole("cell");
  const digits = "1790000000000000123";
  await expect(cells(0)).toHaveText(["0", `json zebraid ${digits}`, "zebra", "5", "wild, shy", digits, "Done"]);
  await expect(cells(1)).toHaveText(["1", "fail on", "the card says no", "Failed"]);
  await expectAccessible(page);
  await page.getByRole("link", { name: "json zebra" }).click();
  await expect(page.locator(".viewer header")).toContainText(digits);
  await expect(page.getByRole("region", { name: "Parsed JSON" })).toContainText(`"code": ${digits}`);
  await expect(page.locator(".about")).toContainText("post1790000000000000457");
  await page.keyboard.press("Escape");
  await expectNoSideScroll(page);
});

test("reasoning is folded away, and attached pictures stand in the table and the gallery", async ({ page, herd }) => {
  const png = await page.screenshot({ clip: { x: 0, y: 0, width: 768, height: 400 } });
  const attachments = [{ bytes: `data:image/png;base64,${png.toString("base64")}`, path: "wide.png" }];
  await run(herd, { prompts: [{ prompt: "think drah", attachments }] });
  await visit(page, herd, "#/campaigns/c1");
  await page.locator(".answers").scrollIntoViewIfNeeded();
  await expect.poll(() => imageWidths(page, ".answers")).toEqual([384]);
  await expect(page.locator(".answers")).not.toContainText("hard");
  await expectAccessible(page);
  await page.getByRole("link", { name: "Gallery" }).click();
  await expect.poll(() => imageWidths(page, ".tile")).toEqual([384]);
  await page.getByRole("link", { name: "Done." }).click();
  await expect(page.locator(".stage").getByText("hard")).toBeHidden();
  await page.getByText("Reasoning").click();
  await expect(page.locator(".stage").getByText("hard")).toBeVisible();
  await expectAccessible(page);
});

test("a prompt with a history is shown as one conversation, which a search covers", async ({ page, herd }) => {
  const said = [
    ["user", "Plan a walk."],
    ["assistant", "Go left at the mill."],
    ["user", "Shorter!"],
  ];
  await run(herd, { prompts: [{ messages: said.map(([role, content]) => ({ role, content })) }, "other"] });
  await visit(page, herd, "#/campaigns/c1?text=mill");
  await expect(page.locator(".answers tbody tr")).toHaveText([/Shorter!conversation Go left at the mill\./]);
  await page.getByRole("link", { name: "Shorter!" }).click();
  await expect(page.locator(".stage li")).toHaveText([
    ...said.map((message) => message.join(": ")),
    "assistant: You said Shorter! today.",
  ]);
  await expect(page.locator(".stage mark")).toHaveText("mill");
  await expectAccessible(page);
});

test("a search finds, counts and marks all hits, also in errors and reasoning", async ({ page, herd }) => {
  const animals = Array.from({ length: 400 }, (_, index) => (index < 342 ? `a Zebra,${index}` : "a horse"));
  const far = `${"A long story. ".repeat(100)}Then an Éland came.`;
  await run(herd, { prompts: [...animals, "fail detaehrevo", "think ipako", far] });
  await visit(page, herd, "#/campaigns/c1");
  const marks = page.locator(".answers tbody tr").first().locator("mark");
  await page.getByRole("searchbox").fill("zebra ");
  await expect(matches(page)).toHaveText("342 of 403 prompts");
  await expect(marks).toHaveText(["Zebra", "Zebra"]);
  await expectAccessible(page);

  for (const [text, index, mark] of [
    ["overheated", "400", "overheated"],
    ["éland", "402", "Éland"],
    ["okapi", "401", "okapi"],
  ] as const) {
    await page.getByRole("searchbox").fill(text);
    await expect(indices(page)).toHaveText([index]);
    await expect(matches(page)).toHaveText("1 of 403 prompts");
    await marks.first().scrollIntoViewIfNeeded();
    await expect(marks.first()).toHaveText(mark);
    await expect(marks.first()).toBeInViewport();
  }
  await page.locator(".answers a").click();
  await expect(page.locator(".stage mark")).toBeVisible();
});

test("from a result that was opened by its address, the arrows follow the list, and Escape leaves the focus in it", async ({
  page,
  herd,
}) => {
  const prompts = Array.from({ length: 600 }, (_, index) => (index % 3 === 0 ? `owl ${index}` : `bat ${index}`));
  await run(herd, { prompts });
  const walk = async (key: string, ...expected: number[]) => {
    for (const index of expected) {
      await page.keyboard.press(key);
      await expect(opened(page)).toHaveText(`#${index}`);
    }
  };
  await visit(page, herd, "#/campaigns/c1?text=owl&open=591");
  await expect(page.locator(".stage")).toContainText("owl 591");
  await walk("ArrowRight", 594, 597);
  await expect(page.getByRole("button", { name: "Next" })).toBeDisabled();
  await walk("ArrowLeft", 594, 591, 588);
  await page.keyboard.press("Escape");
  await expect(page.locator(".results")).toBeFocused();

  const { items } = await herd.api("/campaigns/c1/prompts?order=newest&limit=200");
  const newest: number[] = items.map(({ index }: { index: number }) => index);
  await page.goto("about:blank");
  await page.goto(`${herd.record.url}/#/campaigns/c1?open=${newest[150]}`);
  await expect(opened(page)).toHaveText(`#${newest[150]}`);
  await walk("ArrowRight", ...newest.slice(151, 153));
  await walk("ArrowLeft", ...newest.slice(149, 152).reverse());

  await page.goto("about:blank");
  await page.goto(`${herd.record.url}/#/campaigns/c1?state=all&open=1`);
  await expect(page.locator(".answers")).toBeAttached();
  await expect(page.locator(".stage")).toContainText("bat 1");
  await page.keyboard.press("Escape");
  await expect(page.locator(".results:focus-within")).toBeVisible();
  await press(page, "Export");
  await page.keyboard.press("Escape");
  await expect(page.getByRole("button", { name: "Export" })).toBeFocused();
});

test("a prompt that finishes in a paused campaign shows its result, and a phone shows that the server is away", async ({
  page,
  herd,
  errors,
}) => {
  await herd.submit({ command: puppet, prompts: ["wait gate"] });
  const calls = join(herd.folder, "calls.jsonl");
  await until(() => existsSync(calls) && readFileSync(calls, "utf8").includes("wait gate"));
  await page.setViewportSize({ width: 360, height: 740 });
  await visit(page, herd, "#/campaigns/c1");
  await press(page, "Pause");
  await expect(page.locator(".heading .badge")).toHaveText("Paused");
  // With another prompt to go, the campaign's state stays as it is when the first is done.
  await herd.api("/campaigns/c1/prompts", { prompts: ["later"] });
  await page.getByRole("link", { name: "wait gate" }).click();
  await expect(page.locator(".viewer header .badge")).toHaveText("Running");
  herd.write("gate");
  await expect(page.locator(".stage")).toHaveText("WAIT GATE");
  await expect(page.locator(".viewer header .badge")).toHaveText("Done");

  await herd.kill();
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("The server is away");
  await expect(page.getByRole("dialog").getByRole("alert")).toBeInViewport();
  await expectAccessible(page);
  await herd.serve();
  await expect(page.getByRole("alert")).toHaveCount(0);
  forgiveFailedRequests(errors);

  await page.keyboard.press("Escape");
  await expect(page.getByRole("link", { name: "wait gate" })).toBeFocused();
  const cells = page.locator(".answers tbody tr").first().getByRole("cell");
  await expect(cells).toHaveText(["0", "wait gate", "WAIT GATE", "Done"]);
  for (const cell of await cells.all()) await expect(cell).toBeInViewport({ ratio: 0.9 });
});

test("a zip that breaks off is reported", async ({ page, herd }) => {
  await run(herd, { name: "Big", command: puppet, prompts: ["big 2000000", "big 1000"] });
  // Decay that leaves the size and the time as they were is noticed only as the file is sent.
  const [, file] = (await herd.api("/campaigns/c1/files")).items;
  const { atime, mtime } = statSync(file.path);
  writeFileSync(file.path, "y".repeat(1000));
  utimesSync(file.path, atime, mtime);
  await visit(page, herd, "#/campaigns/c1");
  await press(page, "Export");
  await press(page, "Download");
  await expect(page.locator(".toast")).toContainText(
    "The download of c1-Big.zip broke off: 00000001_out.txt was altered after it was stored. Export again for the rest.",
  );
  await expectAccessible(page);
});
