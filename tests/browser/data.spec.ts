import { readFileSync } from "node:fs";
import { zstdCompressSync } from "node:zlib";
import { expect, type Page } from "@playwright/test";
import { expectAccessible, fillForm, forgiveFailedRequests, imageWidths, openView, press, test } from "./fixtures.ts";
import { inferenceServer, puppet } from "./herd.ts";

const firstPrompts = (page: Page) => page.getByRole("list", { name: "The first prompts" }).getByRole("listitem");

async function exportAs(page: Page, format: string): Promise<{ name: string; buffer: Buffer }> {
  await press(page, "Export");
  await page.getByRole("radio", { name: format }).check();
  await expectAccessible(page);
  const [file] = await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
  return { name: file.suggestedFilename(), buffer: readFileSync(await file.path()) };
}

const choose = (page: Page, file: { name: string; buffer: Buffer }) =>
  page.locator("input[type=file]").setInputFiles({ ...file, mimeType: "application/octet-stream" });

test("embeddings are exported as npy and Parquet, and the form reads Parquet and .zst", async ({ page, herd }) => {
  await herd.finish(await herd.submit({ server: `${inferenceServer} --port {port}`, task: "embed", prompts: ["abc"] }));
  await page.goto(herd.link());
  await page.locator('a[href="#/campaigns/c1"]').click();
  const array = await exportAs(page, "NumPy");
  expect(array.name).toMatch(/\.npy$/);
  expect(array.buffer.toString("latin1")).toMatch(/^\x93NUMPY.*\(1, 2\)/s);
  const table = await exportAs(page, "Parquet");

  await openView(page, "New campaign");
  await choose(page, table);
  await expect(firstPrompts(page)).toHaveText([/^abc/]);
  await expect(page.getByText("1 prompt parquet")).toBeVisible();
  await press(page, "Remove the file");
  await choose(page, { name: "two.txt.zst", buffer: zstdCompressSync("one\ntwo\n") });
  await expect(firstPrompts(page)).toHaveText([/^one/, /^two/]);
});

test("a result shows its attached pictures, in their places in a conversation", async ({ page, herd, errors }) => {
  const png = async (width: number) => page.screenshot({ clip: { x: 0, y: 0, width, height: 40 } });
  const url = (picture: Buffer) => `data:image/png;base64,${picture.toString("base64")}`;
  await page.goto(herd.link());
  const [small, large] = [await png(60), await png(200)];
  const content = [
    { type: "text", text: "<b>Look</b>" },
    { type: "image_url", image_url: { url: url(large) } },
  ];
  const prompts = [
    { prompt: "Describe it.", attachments: [{ bytes: url(small), path: "small.png" }] },
    { messages: [{ role: "user", content }] },
  ];
  await herd.finish(await herd.submit({ command: puppet, prompts }));
  await page.locator('a[href="#/campaigns/c1"]').click();
  await page.getByLabel("Show").selectOption("all");
  await expect(page.locator(".answers tbody tr").first()).toContainText("attached small.png");
  await page.getByRole("link", { name: "Describe it." }).click();
  await expect.poll(() => imageWidths(page, ".about")).toEqual([60]);
  const [file] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("button", { name: "small.png" }).click(),
  ]);
  expect(readFileSync(await file.path())).toEqual(small);
  await press(page, "Next");
  await expect(page.locator(".conversation li")).toContainText("user: <b>Look</b>");
  await expect.poll(() => imageWidths(page, ".conversation")).toEqual([200]);
  await expect(page.locator(".about img")).toHaveCount(1);
  await expectAccessible(page);

  await page.goto(herd.link("--read-only"));
  await press(page, "Make this browser read-only");
  forgiveFailedRequests(errors);
  await expect(page.getByRole("link", { name: "New campaign" })).toHaveCount(0);
  await page.goto(`${herd.record.url}/#/campaigns/c1?open=0`);
  await expect(page.locator(".about")).toContainText("Attached: small.png");
});

test("turns become a conversation, and a campaign is made from its results", async ({ page, herd, errors }) => {
  await page.goto(herd.link());
  await fillForm(page, "Own engine", puppet, '{"asked": ["Plan a walk.", "Now shorter."]}');
  await page.getByText("How to read them").click();
  await page.getByLabel("Column of turns").fill("asked");
  await expect(firstPrompts(page)).toHaveText([/^Plan a walk\.Then: Now shorter\./]);
  await press(page, "Run 1 prompt");
  await expect(page.getByRole("cell", { name: "NOW SHORTER.", exact: true })).toBeVisible();
  await page.locator(".answers a").click();
  await expect(page.locator(".stage .conversation li")).toHaveText([
    "user: Plan a walk.",
    "assistant: PLAN A WALK.",
    "user: Now shorter.",
    "assistant: NOW SHORTER.",
  ]);
  await expectAccessible(page);
  await page.keyboard.press("Escape");

  await fillForm(page, "Own engine", puppet, "This text is not submitted.");
  await press(page, "A campaign’s results");
  await page.getByLabel("Earlier campaign").fill("c1");
  await page.getByLabel("Template").fill("Judge: {text}");
  await expect(firstPrompts(page)).toHaveText([/^Judge: NOW SHORTER\./]);
  await expectAccessible(page);
  // A preview is refused until a column or a template is given.
  forgiveFailedRequests(errors);
  await press(page, "Run 1 prompt");
  await expect(page.getByRole("cell", { name: "JUDGE: NOW SHORTER.", exact: true })).toBeVisible();
  await page.getByText("made from the results of").getByRole("link", { name: "c1" }).click();
  await expect(page.locator(".heading")).toContainText("c1 · ");
});
