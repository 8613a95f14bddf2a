import { readFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { expectAccessible, forgiveFailedRequests, imageWidths, openView, test } from "./fixtures.ts";
import { landscapes } from "./herd.ts";

const prompts = [
  "Hills at dawn",
  "A lake at night",
  "Dunes in summer [after first]",
  "A forest in mist [after second]",
  "Mountains at sunset [needs brush]",
];

test("a campaign goes from pasted prompts to an export, through a failure and a restart", async ({
  page,
  herd,
  errors,
  proxyLog,
}) => {
  const link = herd.link();
  const button = (name: string) => page.getByRole("button", { name, exact: true });
  const expectImages = (count: number) =>
    expect.poll(() => imageWidths(page, ".gallery")).toEqual(Array(count).fill(384));

  await test.step("sign in", async () => {
    await page.goto(link);
    await expect(page.getByText("promptherd run prompts.txt")).toBeVisible();
    expect(page.url()).not.toContain("code");
    await expectAccessible(page);
  });

  // It types, since what Playwright fills into Firefox does not reach React.
  await test.step("create", async () => {
    await openView(page, "New campaign");
    await page.getByRole("textbox", { name: "Prompts", exact: true }).pressSequentially(prompts.join("\n"));
    await expect(page.getByRole("list", { name: "The first prompts" })).toContainText("A lake at night");
    await button("Own engine").click();
    await page.getByLabel("Own engine").pressSequentially(landscapes);
    await button("any parameter").click();
    await page.keyboard.type("size");
    await page.getByLabel("Value of size").pressSequentially("400");
    await page.getByLabel("Name", { exact: true }).pressSequentially("Views");
    await expectAccessible(page);
    await button("Run 5 prompts").click();
    await expect(page.getByRole("heading", { name: "Views" })).toBeVisible();
  });

  await test.step("watch images arrive", async () => {
    await expectImages(2);
    herd.write("first");
    await expectImages(3);
    await expect(page.locator(".tile").first()).toContainText("Dunes in summer");
    await expectAccessible(page);
  });

  await test.step("ride out a restart", async () => {
    expect(errors).toEqual([]);
    await herd.kill();
    await expect(page.getByRole("alert")).toContainText("The server is away");
    herd.write("second");
    await herd.serve();
    await expectImages(4);
    await expect(page.getByRole("alert")).toHaveCount(0);
    forgiveFailedRequests(errors);
  });

  await test.step("inspect the failure, and retry", async () => {
    await herd.finish("c1");
    await openView(page, "Failures");
    const cause = page.locator(".cause");
    await expect(cause).toContainText(/there is no file brush.*The prompt’s fault.*1 prompt, 3 attempts/);
    await expect(cause.getByRole("region", { name: /^Log of job/ })).toContainText("looked for brush in vain");
    await expectAccessible(page);
    herd.write("brush");
    await button("Retry 1 prompt").click();
    await expect(page.getByText("Nothing needs you")).toBeVisible();
    await openView(page, "Campaigns");
    await expect(page.locator(".campaign-row")).toContainText("100%");
    await expect.poll(() => imageWidths(page, ".latest")).toEqual(Array(5).fill(384));
    await expectAccessible(page);
  });

  await test.step("open a result", async () => {
    await page.getByRole("link", { name: "Views" }).click();
    await expectImages(5);
    await page.getByRole("link", { name: "Mountains at sunset" }).click();
    const viewer = page.getByRole("dialog");
    await expect.poll(() => imageWidths(page, ".stage")).toEqual([400]);
    await expect(viewer.locator(".facts")).toHaveText(["seed4", "size400", /^Engine version[0-9a-f]{12}$/]);
    await expect(viewer.locator("ol .badge")).toHaveText(["Failed", "Failed", "Failed", "Done"]);
    await expectAccessible(page);
    await page.keyboard.press("ArrowRight");
    await expect(viewer).toContainText("A forest in mist");
    const [file] = await Promise.all([
      page.waitForEvent("download"),
      button("Download 00000003_landscape.png").click(),
    ]);
    expect(file.suggestedFilename()).toBe("00000003_landscape.png");
    const { items } = await herd.api("/campaigns/c1/files");
    expect(readFileSync(await file.path()).equals(readFileSync(items[3].path))).toBe(true);
    await page.keyboard.press("Escape");
  });

  await test.step("export", async () => {
    await button("Export").click();
    await page.getByLabel("JSON Lines").check();
    const [file] = await Promise.all([page.waitForEvent("download"), button("Download").click()]);
    expect(file.suggestedFilename()).toBe("c1-Views.jsonl");
    const lines = readFileSync(await file.path(), "utf8")
      .trim()
      .split("\n");
    expect(lines.map((line) => JSON.parse(line))).toMatchObject(prompts.map((prompt) => ({ prompt, state: "done" })));
  });

  await test.step("see the job, also after a reload", async () => {
    await openView(page, "Cluster");
    await expect(page.getByRole("region", { name: "Pool local" })).toBeVisible();
    await expectAccessible(page);
    await page.getByRole("link", { name: "j1", exact: true }).click();
    await page.reload();
    await expect(page.getByRole("region", { name: "Job script" })).toContainText("promptherd-worker");
  });

  const session = await page.evaluate(() => Object.values(localStorage).join());
  for (const secret of [link.split("code=")[1], session.split(".")[1], herd.record.token]) {
    expect(secret).toBeTruthy();
    expect(proxyLog.join()).not.toContain(secret);
  }
  expect(await page.context().cookies()).toEqual([]);
});
