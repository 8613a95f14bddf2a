import { expect, type Page } from "@playwright/test";
import { expectAccessible, fillForm, forgiveFailedRequests, openView, press, test } from "./fixtures.ts";
import { puppet } from "./herd.ts";
import { testWithSlowHub } from "./hub.ts";

const run = (page: Page) => page.getByRole("button", { name: "Run 1 prompt" }).click();

testWithSlowHub(
  "a submission that waits for a download is listed, is withdrawn, or shows its error",
  async ({ page, herd, errors }) => {
    await page.goto(herd.link());
    const row = page.getByRole("list", { name: "Submissions" }).getByRole("listitem");

    await fillForm(page, "Model", "org/slow");
    await run(page);
    await expect(page.getByText("The campaign starts once org/slow is downloaded")).toBeVisible();
    await openView(page, "Campaigns");
    await expect(row).toContainText(/Downloading.*org\/slow.*of 6 kB downloaded/);
    await expectAccessible(page);
    await row.getByRole("button", { name: "Withdraw" }).click();
    await page.getByRole("button", { name: "Withdraw the submission" }).click();
    await expect(page.getByText("No campaigns yet")).toBeVisible();
    await expect(page.getByRole("status")).toContainText("was withdrawn");
    expect((await herd.api("/submissions")).items).toEqual([]);

    await fillForm(page, "Model", "org/other");
    await run(page);
    await expect(page.getByText("The campaign starts once org/other is downloaded")).toBeVisible();
    await page.goto("about:blank");
    await herd.kill();
    herd.write("gate");
    await herd.serve();
    await page.goto(herd.link("--read-only"));
    await press(page, "Make this browser read-only");
    await expect(row).toContainText(/Failed.*status 404/);
    await expect(row.getByRole("button")).toHaveCount(0);
    forgiveFailedRequests(errors);
  },
);

test("the field at fault is shown, marked and called by its label", async ({ page, herd, errors }) => {
  await page.goto(herd.link());
  await fillForm(page, "Own engine", puppet);
  await page.getByText("Further options").click();
  await page.getByLabel("Attempts").fill("0");
  await page.getByLabel("Prompt timeout").fill("2m");
  await page.getByLabel("Paused").check();
  await page.getByText("Further options").click();
  await run(page);
  await expect(page.getByRole("alert")).toContainText("“Attempts” must");
  await expect(page.locator("[aria-invalid=true]")).toHaveAccessibleName("Attempts");
  await expectAccessible(page);
  forgiveFailedRequests(errors);

  await page.getByLabel("Attempts").fill("2");
  await run(page);
  await expect(page.locator(".heading .badge")).toHaveText("Paused");
  expect(await herd.api("/campaigns/c1")).toMatchObject({ max_attempts: 2, prompt_timeout: 120 });
});

test("a field that the server gains appears in the form, and is submitted", async ({ page, herd }) => {
  await page.route("**/openapi.json", async (route) => {
    const json = await (await route.fetch()).json();
    const { properties } = json.components.schemas.CampaignOptions;
    properties.priority = { ...properties.chunk_size, title: "Priority" };
    properties.name.title = "Nickname";
    await route.fulfill({ json });
  });
  let submitted: unknown;
  await page.route("**/api/v1/campaigns", (route) => {
    const { priority, ...known } = route.request().postDataJSON();
    submitted = priority;
    return route.continue({ postData: known });
  });
  await page.goto(herd.link());
  await fillForm(page, "Own engine", puppet);
  await page.getByLabel("Nickname").fill("Trial");
  await page.getByText("Further options").click();
  await page.getByLabel("Priority").fill("7");
  await run(page);
  await expect(page.getByRole("heading", { name: "Trial" })).toBeVisible();
  expect(submitted).toBe(7);
});

test("a conversation is shown in the preview and beside its result", async ({ page, herd }) => {
  const messages = [
    { role: "system", content: "Be brief." },
    { role: "user", content: "<b>Hi</b>" },
  ];
  const turns = page.getByRole("list", { name: "Conversation" }).getByRole("listitem");
  await page.goto(herd.link());
  await fillForm(page, "Own engine", puppet);
  await page.getByLabel("Prompts", { exact: true }).fill(JSON.stringify({ messages }));
  await expect(turns).toHaveText(["system: Be brief.", "user: <b>Hi</b>"]);
  await run(page);
  await page.getByRole("link", { name: "<b>Hi</b>" }).click();
  await expect(turns).toHaveText(["system: Be brief.", "user: <b>Hi</b>"]);
});
