import { mkdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, type Page } from "@playwright/test";
import { expectAccessible, fillForm, forgiveFailedRequests, openView, press, test } from "./fixtures.ts";
import { type Herd, puppet } from "./herd.ts";
import { emptyHubCache, testWithSlowHub } from "./hub.ts";

const firstPrompts = (page: Page) => page.getByRole("list", { name: "The first prompts" }).getByRole("listitem");
const pasted = (page: Page) => page.getByLabel("Prompts", { exact: true });
const reuse = (page: Page) => page.getByRole("region", { name: "What is reused" });
const state = (page: Page) => page.locator(".heading .badge");
const fact = (page: Page, name: string) => page.locator(`.facts dt:text-is("${name}") + dd`);

const choose = (page: Page, files: Record<string, string | Buffer>) =>
  page
    .locator("input[type=file]")
    .setInputFiles(Object.entries(files).map(([name, text]) => ({ name, mimeType: "", buffer: Buffer.from(text) })));

async function openForm(page: Page, herd: Herd, prompts = "hello"): Promise<void> {
  await page.goto(herd.link());
  await fillForm(page, "Own engine", puppet, prompts);
}

async function addParam(page: Page, name: string, value: string): Promise<void> {
  await press(page, "any parameter");
  await page.keyboard.type(name);
  await page.getByLabel(`Value of ${name}`).last().fill(value);
}

/** As from a file manager. A page cannot make up the drop of a folder. */
async function drop(page: Page, path: string): Promise<void> {
  const browser = await page.context().newCDPSession(page);
  for (const type of ["dragEnter", "dragOver", "drop"] as const) {
    const data = { items: [], files: [path], dragOperationsMask: 1 };
    await browser.send("Input.dispatchDragEvent", { type, x: 400, y: 110, data });
  }
}

test("a campaign is run again with one change, and says what is reused", async ({ page, herd }) => {
  const params = { steps: 4, system: "Two\nlines", label: "7", stop: ["a, b"] };
  const prompts = [{ animal: "cat" }, { animal: "dog", params: { steps: 9 } }];
  await herd.finish(await herd.submit({ command: puppet, prompts, template: "A {animal}", params, seed: 5 }));
  await openForm(page, herd, "A draft of mine");
  await page.evaluate(() => location.assign("#/campaigns/c1"));
  await page.getByRole("link", { name: "Run again" }).click();
  await expect(page.getByLabel("Template")).toHaveValue("A {animal}");
  await expect(reuse(page)).toContainText(/Reuse 2 results of c1.*Nothing is left to compute/);
  await press(page, "New seeds");
  await expect(reuse(page)).toContainText("Nothing is reused, since every request has changed");
  await press(page, "Same seeds");
  await page.getByLabel("Value of steps").fill("6");
  await page.reload();
  await expect(reuse(page)).toContainText(/Reuse 1 result of c1.*1 of 2 prompts will be computed/);
  await expectAccessible(page);
  await press(page, "Run 2 prompts");
  await expect(state(page)).toHaveText("Done");
  expect(await herd.api("/campaigns/c2")).toMatchObject({
    params: { ...params, steps: 6 },
    updated: { from: "c1", kept: 1, changed: 1 },
  });

  await page.getByRole("link", { name: "Settings" }).click();
  await expect(fact(page, "Template")).toHaveText("A {animal}");
  await expect(fact(page, "Update")).toHaveText("of c1: 1 kept, 1 changed");
  const { input, versions, software } = await herd.api("/campaigns/c2/report");
  const [{ digest, inputs }] = Object.values(versions) as [{ digest: string; inputs: [{ sha256: string }] }];
  for (const text of [input.sha256, digest, inputs[0].sha256, software.promptherd[0]])
    await expect(page.locator(".settings")).toContainText(text);
  await expectAccessible(page);

  // What reuses nothing leaves its original alone.
  await page.getByRole("link", { name: "Run again" }).click();
  await page.getByLabel("Template").fill("Two {animal}s");
  await expect(firstPrompts(page)).toHaveText([/^Two cats/, /^Two dogs/]);
  await press(page, "Run 2 prompts");
  await expect(page.locator(".heading")).toContainText("c3");
  expect((await herd.api("/campaigns/c2")).successor).toBeNull();
  await openView(page, "New campaign");
  await press(page, "Bring back the earlier draft");
  await expect(pasted(page)).toHaveValue("A draft of mine");
});

test("the starred prompts are run again, and an unfinished campaign is not cancelled unasked", async ({
  page,
  herd,
}) => {
  await herd.submit({ command: puppet, prompts: ["a", "b", "wait gate"], chunk_size: 1 });
  const { url, token } = herd.record;
  await fetch(`${url}/api/v1/campaigns/c1/stars/1`, { method: "PUT", headers: { Authorization: `Bearer ${token}` } });
  await expect.poll(async () => (await herd.api("/campaigns/c1")).counts.done).toBe(2);
  await page.goto(herd.link());
  await expect(page.getByRole("heading", { name: "Campaigns" })).toBeVisible();
  await page.goto(`${url}/#/new?again=c1`);
  await expect(reuse(page)).toContainText("Reusing cancels the 1 unfinished prompt of c1");
  await expect(page.getByLabel("Reuse 2 results of c1")).not.toBeChecked();
  herd.write("gate");

  await page.goto(`${url}/#/new?again=c1&starred=true&seeds=new`);
  await expect(page.getByText("The 1 starred prompt of c1, with new seeds.")).toBeVisible();
  await press(page, "Same seeds");
  await expect(firstPrompts(page)).toHaveText(["bseed 1"]);
  await press(page, "Run 1 prompt");
  await expect(page.locator(".heading")).toContainText("c2");
  expect((await herd.api("/campaigns/c2/prompts")).items).toMatchObject([{ prompt: "b", seed: 1 }]);
});

test("columns are offered when none holds the prompts, and options in force stay in sight", async ({
  page,
  herd,
  errors,
}) => {
  await openForm(page, herd);
  await choose(page, { "pets.csv": "animal,sound\ncat,purr\ndog,bark\n" });
  await expect(page.getByRole("alert")).toContainText(/^pets\.csv.*“Prompt column”/);
  await expectAccessible(page);
  await expect(page.locator("[aria-invalid=true]")).toHaveAccessibleName("Prompt column");
  await page.getByRole("combobox", { name: "Prompt column" }).selectOption("sound");
  await expect(firstPrompts(page)).toHaveText([/^purr/, /^bark/]);
  await expect(page.getByRole("alert")).toHaveCount(0);

  await press(page, "{animal}");
  await page.keyboard.press("Enter");
  await press(page, "{sound}");
  await expect(firstPrompts(page).first().locator("p").first()).toHaveJSProperty("textContent", "cat\npurr");
  await page.getByText("Sample, repeat or sweep").click();
  await page.getByLabel("Only the first").fill("1");
  await expect(page.getByRole("button", { name: "Run 1 prompt" })).toBeEnabled();
  await page.keyboard.press("Enter");
  await page.getByText("Sample, repeat or sweep").click();
  await press(page, "Remove the file");
  await choose(page, { "more.csv": "animal,sound\nowl,hoot\nbee,hum\n" });
  await expect(firstPrompts(page)).toHaveText([/^owl/]);
  await expect(page.getByText("Only the first: 1")).toBeVisible();
  expect((await herd.api("/campaigns")).items).toEqual([]);
  forgiveFailedRequests(errors);
});

test("two files are read in turn, and the draft outlasts a reload", async ({ page, herd }) => {
  await openForm(page, herd, "kept text");
  await page.reload();
  await expect(pasted(page)).toHaveValue("kept text");
  await choose(page, { "part-10.txt": "ten\n", "part-2.txt": "two\n" });
  await page.getByText("Sample, repeat or sweep").click();
  await page.getByLabel("Sweep over guidance").click();
  await page.keyboard.type(".5, 2");
  const expected = [/^two.*guidance 0\.5/, /^two.*guidance 2/, /^ten/, /^ten/];
  await expect(firstPrompts(page)).toHaveText(expected);
  await expectAccessible(page);
  await page.reload();
  await expect(firstPrompts(page)).toHaveText(expected);
  await expect(page.getByText("Sweep: guidance")).toBeVisible();
  await press(page, "Run 4 prompts");
  await expect(state(page)).toHaveText("Done");
  await openView(page, "New campaign");
  await expect(pasted(page)).toHaveValue("");
});

test("values are read as a person means them, and an error goes when it is mended", async ({ page, herd, errors }) => {
  await openForm(page, herd);
  await addParam(page, "temperature", ".7");
  await addParam(page, "ticket", "1790000000000000123");
  await addParam(page, "temperature", "1");
  await press(page, "Run 1 prompt");
  await expect(page.getByRole("alert")).toContainText("“temperature” is given twice");
  await page.getByLabel("Name of the parameter").last().fill("seed");
  await expect(page.getByRole("alert")).toHaveCount(0);
  await press(page, "Run 1 prompt");
  await expect(page.getByRole("alert")).toContainText("Give it with “Seed”");
  await expect(page.getByLabel("Value of seed")).toHaveAttribute("aria-invalid", "true");
  await expectAccessible(page);
  await press(page, "Remove seed");
  await expect(page.locator("[role=alert], [aria-invalid=true]")).toHaveCount(0);
  await page.getByLabel("Seed", { exact: true }).fill("42");

  await press(page, "Model");
  mkdirSync(join(herd.folder, "odd"));
  herd.write("odd/config.json", '{"model_type": "unheard_of"}');
  await page.getByLabel("Model").fill(join(herd.folder, "odd"));
  await press(page, "Run 1 prompt");
  await expect(page.locator("[aria-invalid=true]")).toHaveAccessibleName("Model");
  await press(page, "Own engine");
  await press(page, "Run 1 prompt");
  await expect(state(page)).toHaveText("Done");
  expect(herd.cli("report", "c1", "--json")).toMatch(/"temperature": ?0\.7,\s*"ticket": ?1790000000000000123/);
  expect((await herd.api("/campaigns/c1/prompts/0")).seed).toBe(42);
  forgiveFailedRequests(errors);
});

test("pictures come alone or in a folder with their table, and an edited file is noticed", async ({
  page,
  herd,
  errors,
}) => {
  await openForm(page, herd, "Describe it.");
  const png = (width: number) => page.screenshot({ clip: { x: 0, y: 0, width, height: 9 } });
  await choose(page, { "b.png": await png(8), "a.png": await png(9) });
  await expect(firstPrompts(page)).toHaveText([/^Describe it\.attached a\.png/, /^Describe it\.attached b\.png/]);
  await press(page, "Clear the form");

  const folder = join(herd.folder, "set");
  mkdirSync(join(folder, "photos"), { recursive: true });
  await drop(page, folder);
  await expect(page.getByRole("status")).toContainText("The folder “set” has no pictures");
  await press(page, "Dismiss");
  writeFileSync(join(folder, "photos/a.png"), await png(9));
  herd.write("set/README.txt", "No prompt.");
  herd.write("set/list.csv", "prompt,picture\nWhat is it?,photos/a.png\n");
  await drop(page, folder);
  await expect(page.getByRole("alert")).toContainText("Name their column with “Columns to attach”");
  await page.getByRole("combobox", { name: "Columns to attach" }).selectOption("picture");
  await expect(firstPrompts(page)).toHaveText([/^What is it\?attached a\.png/]);
  await expectAccessible(page);

  await press(page, "Own engine");
  await page.getByLabel("Own engine").fill(puppet);
  herd.write("set/list.csv", "prompt,picture\nWho is it?,photos/a.png\n");
  utimesSync(join(folder, "list.csv"), 1000, 1000);
  await press(page, "Run 1 prompt");
  await expect(page.getByRole("alert")).toContainText("“set/list.csv” has been changed or moved since it was chosen");
  await drop(page, folder);
  await expect(firstPrompts(page)).toHaveText([/^Who is it\?attached a\.png/]);
  await press(page, "Run 1 prompt");
  await expect(state(page)).toHaveText("Done");
  expect((await herd.api("/campaigns/c1/prompts/0")).attachments).toMatchObject([{ name: "a.png" }]);
  forgiveFailedRequests(errors);
});

testWithSlowHub(
  "a submission that waits outlasts a reload, and its refusal leaves a newer draft alone",
  async ({ page, herd, errors }) => {
    await page.goto(herd.link());
    await fillForm(page, "Model", "org/slow", "the first");
    await press(page, "Run 1 prompt");
    const note = page.getByText("The campaign starts once org/slow is downloaded");
    await expect(note).toBeVisible();
    await page.reload();
    await expect(note).toBeVisible();
    await expect(page.getByRole("button", { name: "Submitting…" })).toBeDisabled();
    await pasted(page).fill("a newer draft");
    await openView(page, "Campaigns");
    await page.reload();
    await expect(page.getByRole("list", { name: "Submissions" }).getByRole("listitem")).toHaveText([/org\/slow/]);

    herd.write("gate");
    await expect(page.getByRole("status")).toContainText(/“org\/slow” did not start.*status 404/);
    await openView(page, "New campaign");
    await expect(pasted(page)).toHaveValue("a newer draft");
    await expectAccessible(page);
    await press(page, "Go back to it");
    await expect(pasted(page)).toHaveValue("the first");
    await expect(page.getByRole("alert")).toContainText("status 404");
    forgiveFailedRequests(errors);
  },
);

test("a real model is downloaded and run, once, across a reload", async ({ page, herd, errors }) => {
  await emptyHubCache(herd);
  await page.goto(herd.link());
  await fillForm(page, "Model", "HuggingFaceTB/SmolLM2-135M-Instruct", "What is the capital of France?");
  await addParam(page, "max_tokens", "12");
  await addParam(page, "temperature", "0");
  const asked = page.waitForRequest("**/api/v1/campaigns");
  await press(page, "Run 1 prompt");
  await asked;
  await pasted(page).fill("a newer draft");
  await page.reload();
  await expect(page.getByRole("status")).toContainText("has become the campaign c1", { timeout: 180_000 });
  await expect(pasted(page)).toHaveValue("a newer draft");
  await herd.finish("c1");
  expect((await herd.api("/campaigns/c1/prompts/0")).text).toContain("Paris");
  expect((await herd.api("/campaigns")).items).toHaveLength(1);

  await page.evaluate(() => location.assign("#/new?again=c1"));
  await page.getByLabel("Value of max_tokens").fill("40");
  await expect(reuse(page)).toContainText("Reuse 1 result of c1");
  forgiveFailedRequests(errors);
});
