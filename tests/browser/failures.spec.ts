import { expect, type Page } from "@playwright/test";
import { expectAccessible, forgiveFailedRequests, openView, press, test } from "./fixtures.ts";
import { type Herd, landscapes, puppet, until } from "./herd.ts";

// Fails every prompt but "fine" for good. It prints the prompt first, and "crash" ends it.
const grumbler = `
import json, sys
print('{"ready": true}', flush=True)
for request in map(json.loads, sys.stdin):
    said = request["prompt"]
    print(said, file=sys.stderr, flush=True)
    if said == "crash":
        raise RuntimeError("the second engine has burst")
    error = f"the prompt is too long: it has {len(said)} tokens, and the context holds 8"
    print(json.dumps({"id": request["id"], **({"text": ""} if said == "fine" else {"error": error, "retry": False})}), flush=True)
`;

async function grumble(herd: Herd, name: string, prompts: string[]): Promise<void> {
  herd.write("grumbler.py", grumbler);
  await herd.finish(await herd.submit({ name, command: "python -IS grumbler.py", prompts, max_attempts: 1 }));
}

const campaignCard = (page: Page, name: string) => page.getByRole("region", { name });
const go = (page: Page, hash: string) => page.evaluate((to) => location.assign(to), hash);
const state = (page: Page) => page.locator(".heading .badge");

test("a cause shows the log from around its own attempt, and the log's lines name their campaign", async ({
  page,
  herd,
}) => {
  await grumble(herd, "First", ["the first complaint"]);
  await grumble(herd, "Second", ["crash"]);
  await page.goto(herd.link());
  await openView(page, "Failures");
  const log = (name: string) => campaignCard(page, name).getByRole("region", { name: "Log of job j1" });
  await expect(log("c1 First")).toContainText("[c1] the first complaint");
  await expect(log("c1 First")).not.toContainText(/c2|Traceback/);
  await expect(log("c2 Second")).toContainText("[c2] RuntimeError: the second engine has burst");
  await expect(log("c2 Second")).not.toContainText("complaint");
  await expectAccessible(page);
  await campaignCard(page, "c1 First").getByRole("link", { name: "job j1" }).click();
  await expect(page.getByRole("heading", { name: "Job j1" })).toBeVisible();
  await expect(page.getByRole("region", { name: "Log of job j1" })).toContainText(
    /\[c1\] the first.*\[c2\] Traceback/s,
  );
});

test("present causes come first, and past ones are marked as overcome", async ({ page, herd }) => {
  const prompts = [...Array(6).fill("Hills [needs brush]"), "Dunes [needs sand]"];
  const mixed = prompts.flatMap((prompt) => ["A lake", prompt]);
  await herd.finish(await herd.submit({ command: landscapes, prompts: mixed, max_attempts: 1 }));
  await page.goto(herd.link());
  await openView(page, "Failures");
  const causes = page.locator(".cause summary");
  await expect(causes).toHaveText([/no file brush.*6 prompts/, /no file sand.*1 prompt/]);
  herd.write("brush");
  await press(page, "Retry 7 prompts");
  await expect(causes).toHaveText([/no file sand.*2 attempts/, /no file brush.*Overcome/]);
  await expect(causes.locator('[data-state="failed"]')).toHaveCount(1);
  await expect(page.locator(".cause[open]")).toContainText("looked for sand in vain");
  await expect(page.locator(".cause[open]")).not.toContainText("brush");
  await expectAccessible(page);
});

test("25 prompts that are too long are one cause, with a link to them @firefox", async ({ page, herd }) => {
  const prompts = Array.from({ length: 25 }, (_, index) => ["fine", "long ".repeat(index + 2)]);
  await grumble(herd, "Long", prompts.flat());
  await page.goto(herd.link());
  await openView(page, "Failures");
  await expect(page.locator(".cause summary")).toHaveText([/the prompt is too long.*25 prompts/]);
  await page.getByRole("link", { name: "List 25 prompts" }).click();
  const rows = page.getByRole("list", { name: "Prompts" }).getByRole("listitem");
  await expect(rows).toHaveCount(25);
  await expect(rows.last()).toHaveText(/^#49 long.*it has 130 tokens.*Failed$/);
  await expectAccessible(page);
  await rows.last().getByRole("link").click();
  await expect(page.getByRole("dialog")).toContainText("it has 130 tokens");
});

test("lines of a batch that were refused at submission give their reason, and no Retry", async ({ page, herd }) => {
  const lines = [{}, { echo: true }, { echo: true }].map((more, place) =>
    JSON.stringify({ custom_id: `${place}`, method: "POST", url: "/v1/completions", body: { prompt: "a", ...more } }),
  );
  herd.write("batch.jsonl", lines.join("\n"));
  herd.cli("submit", "batch.jsonl", "--command", puppet);
  await herd.finish("c1");
  await page.goto(herd.link());
  await openView(page, "Failures");
  await expect(page.locator(".cause summary")).toHaveText([/echo.*Refused at submission2 prompts$/]);
  await expect(page.getByRole("button", { name: /^Retry/ })).toHaveCount(0);
  await expectAccessible(page);
  await page.locator("h2 a").click();
  await expect(page.getByRole("region", { name: "Progress" })).toContainText(/2 prompts: .*echo/);
});

test("a log with colours and progress bars is readable @firefox", async ({ page, herd }) => {
  const bar = "\r 10%|#   |\r 50%|##  |\x1b[K\r100%|####|";
  await grumble(herd, "Colours", [`\x1b]0;title\x07\x1b[1;31mRed\x1b[0m alerx\bt\n${bar}\r`]);
  await page.goto(herd.link());
  for (const hash of ["#/failures", "#/jobs/j1"]) {
    await go(page, hash);
    const log = page.getByRole("region", { name: "Log of job j1" });
    await expect(log).toContainText("Red alert");
    expect(await log.textContent()).toContain("\n[c1] Red alert\n[c1] 100%|####|\n");
  }
});

test("a double click on Pause pauses, and the buttons keep their places and the focus", async ({ page, herd }) => {
  await herd.submit({ command: puppet, prompts: ["wait first", "refuse", "wait second"] });
  await page.goto(herd.link());
  await go(page, "#/campaigns/c1");
  const toggle = page.locator("button.toggle");
  await expect(toggle).toHaveText("Pause");
  const places = () =>
    page
      .locator("main > header :is(button, .button)")
      .evaluateAll((all) => all.map((one) => one.getBoundingClientRect().toJSON()));
  const before = await places();
  const steered: string[] = [];
  page.on("request", (request) => request.method() === "POST" && steered.push(new URL(request.url()).pathname));

  herd.write("first");
  await expect(page.getByRole("button", { name: "Retry 1 prompt" })).toBeVisible();
  // The server answers between the two clicks.
  await toggle.click();
  await expect(toggle).toHaveText("Resume");
  await expect(toggle).toBeEnabled();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await expect(state(page)).toHaveText("Paused");
  await expect(toggle).toBeFocused();
  expect(await places()).toEqual(before);
  await expectAccessible(page);
  expect(steered).toEqual(["/api/v1/campaigns/c1/pause"]);

  await page.keyboard.press("Enter");
  await expect(state(page)).toHaveText("Active");
  await expect(toggle).toBeFocused();
  await press(page, "Cancel");
  await page.keyboard.press("Escape");
  await expect(page.getByRole("button", { name: "Cancel", exact: true })).toBeFocused();
  herd.write("second");
  await expect(state(page)).toHaveText("Failed");
  await expect(toggle).toBeDisabled();
  expect(await places()).toEqual(before);
});

test("among 60 campaigns, the oldest is found, counted and retried", async ({ page, herd }) => {
  const prompts = ["hello", "fail-once"];
  await herd.finish(await herd.submit({ name: "Älteste Übung", command: puppet, prompts, max_attempts: 1 }));
  for (let place = 2; place <= 60; ++place) {
    const id = await herd.submit({ name: `Trial ${place}`, server: "true {port}", prompts: ["a"], paused: true });
    await herd.api(`/campaigns/${id}/cancel`, {});
  }
  await page.goto(herd.link());
  const rows = page.locator(".campaign-row");
  await expect(page.locator(".stats")).toContainText(/of 60, none blocked.*Prompts done1/);
  await expect(rows).toHaveCount(50);
  await page.getByRole("searchbox").fill("übung ä ");
  await expect(rows).toHaveText([/Älteste Übung.*1 failed/]);
  await expect(page.getByText("1 of 60 campaigns")).toBeVisible();
  await expectAccessible(page);
  await page.getByLabel("State").selectOption("cancelled");
  await expect(page.getByText("No campaign matches")).toBeVisible();
  await page.getByRole("searchbox").fill("");
  await expect(page.getByText("59 of 60 campaigns")).toBeVisible();

  await openView(page, "Failures 1");
  await press(page, "Retry 1 prompt");
  await expect(page.getByText("Nothing needs you")).toBeVisible();
  await openView(page, "Campaigns");
  await press(page, "Show older campaigns");
  await expect(rows.last()).toHaveText(/Älteste Übung.*2 of 2/);
  await expect(page.locator(".stats")).toContainText("Prompts done2");
  await herd.api("/campaigns/c1/prompts", { prompts: ["more"] });
  await expect(rows.last()).toHaveText(/Älteste Übung.*3 of 3/);
});

test("a read-only link that the owner opens asks first, and stays good", async ({ page, context, herd, errors }) => {
  await page.goto(herd.link());
  const other = await context.newPage();
  await other.goto(herd.record.url);
  const ownersLink = other.getByRole("link", { name: "New campaign" });
  const link = herd.link("--read-only");
  await page.goto(link);
  await expect(page.getByRole("dialog", { name: "This link is read-only" })).toBeVisible();
  await expectAccessible(page);
  await press(page, "Stay the owner");
  await expect(ownersLink).toBeVisible();

  await page.goto("about:blank");
  await page.goto(link);
  await press(page, "Make this browser read-only");
  await expect(other.getByText("Read-only", { exact: true })).toBeVisible();
  await expect(ownersLink).toHaveCount(0);
  forgiveFailedRequests(errors);
});

test("long names that differ only at their ends can be told apart, on a phone too", async ({ page, herd }) => {
  const start = "ablation_of_the_second_reward_model_on_the_held_out_set_with_temperature_";
  for (const end of ["0.2", "0.7"])
    await herd.submit({ name: start + end, command: puppet, prompts: ["a"], paused: true });
  await page.goto(herd.link());
  const names = page.locator(".campaign-row .cover");
  await expect(names).toHaveText([`${start}0.7`, `${start}0.2`]);
  for (const width of [1280, 360]) {
    await page.setViewportSize({ width, height: 740 });
    const hidden = await names.evaluateAll((all) =>
      all.map((name) => {
        const range = document.createRange();
        range.selectNodeContents(name);
        return range.getBoundingClientRect().right > name.getBoundingClientRect().right + 1;
      }),
    );
    expect(hidden).toEqual([false, false]);
  }
  await expectAccessible(page);
});

test("each stage of a chain shows all its stages, as they get on", async ({ page, herd }) => {
  await herd.submit({ name: "Write", command: puppet, prompts: ["wait gate", "refuse"], paused: true });
  await herd.submit({ name: "Judge", command: puppet, from: "c1", template: "Judge {text}" });
  await page.goto(herd.link());
  await go(page, "#/campaigns/c1");
  const stages = page.getByRole("list", { name: "Stages" }).getByRole("listitem");
  await expect(stages).toHaveText([/^c1, the startWrite0 of 2Paused/, /^c2, from the results of c1Judge0 of 2/]);
  await herd.submit({ name: "Sum up", command: puppet, from: "c2", template: "Sum up {text}" });
  herd.write("gate");
  await press(page, "Resume");
  await expect(stages).toHaveText([/Write1 of 2 · 1 failed/, /Judge1 of 2 · 1 failed/, /Sum up1 of 2 · 1 failed/]);
  await stages.getByRole("link", { name: "Sum up" }).click();
  await expect(stages.and(page.locator("[aria-current]"))).toContainText("Sum up");
  await expect(stages).toHaveCount(3);
  await expect(page.getByRole("region", { name: "Progress" })).toContainText("so retry c2");
  await expectAccessible(page);
});

test("a forecast says when the budget will not do", async ({ page, herd }) => {
  herd.standInGpus("StandInGpus(herd)");
  await herd.kill();
  await herd.serve();
  const prompts = Array(20_000).fill("nap 0.05");
  await herd.submit({ command: puppet, prompts, pilot: 4, max_gpu_hours: 0.02 });
  await until(async () => (await herd.api("/campaigns/c1")).pause_reason === "pilot");
  await page.goto(herd.link());
  await go(page, "#/campaigns/c1");
  await expect(page.getByText("The budget of 0.02 GPU hours is unlikely to be enough.")).toBeVisible();
  await expectAccessible(page);
});
