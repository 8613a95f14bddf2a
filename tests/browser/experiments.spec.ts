import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, type Page } from "@playwright/test";
import { expectAccessible, fillForm, forgiveFailedRequests, openView, press, test } from "./fixtures.ts";
import { puppet, root } from "./herd.ts";

const cuttingEngine = `
import json, sys
print(json.dumps({"ready": True}), flush=True)
for request in map(json.loads, sys.stdin):
    reason = "length" if "max_tokens" in request["params"] else "stop"
    print(json.dumps({"id": request["id"], "text": "Well", "meta": {"finish_reason": reason}}), flush=True)
`;

const stat = (page: Page, label: string) => page.locator(`.stats dt:text-is("${label}") ~ dd`);
const state = (page: Page) => page.locator(".heading .badge");

test("flags are counted and are filters, and the report is copied and saved", async ({ page, context, herd }) => {
  const prompts = ["whole", { prompt: "too long", params: { max_tokens: 2 } }, "also whole"];
  herd.write("engine.py", cuttingEngine);
  await herd.finish(await herd.submit({ command: "python -IS engine.py", prompts }));
  const rows = page.locator(".answers tbody tr");
  await page.goto(herd.link());
  await expect(page.getByRole("list", { name: "Flags" })).toHaveText("1 cut");
  await expectAccessible(page);
  await page.getByRole("link", { name: "1 cut" }).click();
  await expect(rows).toHaveText([/too longmax_tokens 2cut/]);
  await expect(page.getByRole("region", { name: "Progress" })).toContainText("1 cutThe answer reached max_tokens");
  await expectAccessible(page);

  await page.getByRole("link", { name: "too long" }).click();
  const { made_by } = await herd.api("/campaigns/c1/prompts/1");
  await expect(page.locator(".viewer header .badge")).toHaveText(["Done", "cut"]);
  await expect(page.locator(".about")).toContainText("Its own parametersmax_tokens2seed1");
  await expect(page.locator(".about")).toContainText(`Engine version${made_by}`);
  await page.keyboard.press("Escape");
  await page.getByLabel("Flag", { exact: true }).selectOption("");
  await expect(rows).toHaveCount(3);

  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await page.getByRole("link", { name: "Report" }).click();
  await press(page, "Copy the paragraph");
  await expect(page.getByText("Copied.")).toBeVisible();
  const [file] = await Promise.all([page.waitForEvent("download"), press(page, "Save the manifest")]);
  const manifest = JSON.parse(readFileSync(await file.path(), "utf8"));
  expect(manifest).toMatchObject({ campaign: "c1", flags: { cut: 1 } });
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(manifest.methods);
  await expectAccessible(page);
});

test("a pilot gives a forecast, and an update says what it kept", async ({ page, herd }) => {
  await page.goto(herd.link());
  await fillForm(page, "Own engine", puppet, "a\nb\nc\nd");
  await expect(page.getByLabel(/^(Path|Keep results)$/)).toHaveCount(0);
  await page.getByLabel("Pilot").fill("2");
  await page.getByLabel("Most GPU hours").fill(".5");
  await press(page, "Run 4 prompts");
  await expect(page.getByRole("heading", { name: "Forecast for all 4 prompts" })).toBeVisible();
  await expect(stat(page, "Failed prompts")).toHaveText(["0%", /^0% to [\d.]+%$/]);
  await expect(stat(page, "Budget").first()).toHaveText("0.5 h");
  await expectAccessible(page);
  await press(page, "Run the rest");
  await expect(state(page)).toHaveText("Done");

  await fillForm(page, "Own engine", puppet, "a\nb\nc\ne\nf");
  await page.getByText("Further options").click();
  await page.getByLabel("Campaign to update").fill("c1");
  await expect(page.getByLabel("Keep results")).toBeVisible();
  await press(page, "Run 5 prompts");
  await expect(page.getByText("It updates")).toHaveText("It updates c1: 3 kept, 0 changed, 2 new, 1 gone.");
});

test("a campaign that has spent its budget asks for a new one", async ({ page, herd, errors }) => {
  herd.standInGpus("StandInGpus(herd)");
  await herd.kill();
  await herd.serve();
  await herd.submit({ command: puppet, prompts: ["wait gate", "a", "b", "c"], chunk_size: 1, max_gpu_hours: 0.0002 });
  await page.goto(herd.link());
  await page.locator('a[href="#/campaigns/c1"]').click();
  await page.getByLabel("New budget").fill("0.0001");
  await expect(stat(page, "GPU time allocated")).toHaveText([/^[\d.]+s$/, /^[\d.]+s computing$/]);
  await press(page, "Resume");
  await expect(page.getByRole("alert")).toContainText("To go on, raise the budget.");
  await expectAccessible(page);
  forgiveFailedRequests(errors);
  herd.write("gate");
  await page.getByLabel("New budget").fill("1.5");
  await press(page, "Resume");
  await expect(state(page)).toHaveText("Done");
  await expect(stat(page, "Budget")).toHaveText(["1.5 h", "of GPU time, 0% spent"]);
});

test("when the engine has changed, a blocked campaign and a retry offer to keep the results", async ({
  page,
  herd,
  errors,
}) => {
  const source = readFileSync(join(root, "tests/puppet_engine.py"), "utf8");
  herd.write("engine.py", source);
  await herd.submit({ command: "python -IS engine.py", prompts: ["a", "wait gate", "refuse"], chunk_size: 1 });
  await page.goto(herd.link());
  await page.locator('a[href="#/campaigns/c1"]').click();
  await expect(stat(page, "Progress").last()).toHaveText("1 of 3 prompts");
  herd.write("engine.py", `${source}# The second version.\n`);
  await expect(state(page)).toHaveText("Blocked");
  await expectAccessible(page);
  await press(page, "Keep the results, and go on with both versions");
  herd.write("gate");
  await herd.finish("c1");
  await expect(page.getByText("several versions of the engine")).toBeVisible();

  herd.write("engine.py", source.replace('("fail", "refuse")', "()"));
  await openView(page, "Failures");
  await press(page, "Retry 1 prompt");
  await expect(page.getByRole("dialog")).toContainText(/engine\.py.*choose “Keep the results”/);
  await expectAccessible(page);
  forgiveFailedRequests(errors);
  await press(page, "Keep the results");
  await expect(page.getByText("Nothing needs you")).toBeVisible();
  await herd.finish("c1");
  const { items } = await herd.api("/campaigns/c1/prompts");
  expect(new Set(items.map(({ made_by }: { made_by: string }) => made_by)).size).toBe(3);
});
