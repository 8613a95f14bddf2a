import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer } from "node:http";
import { expect } from "@playwright/test";
import { expectAccessible, forgiveFailedRequests, openView, test } from "./fixtures.ts";
import { landscapes, puppet, until } from "./herd.ts";

const markup = `<img src=x onerror="alert(1)"><b id="made">`;

// Says its prompt in every place where an engine can say something.
const parrot = `
import json, pathlib, sys
print('{"ready": true}', flush=True)
for request in map(json.loads, sys.stdin):
    said = request["prompt"]
    print(said, file=sys.stderr, flush=True)
    pathlib.Path(request["dir"], said + ".txt").touch()
    reply = {"text": said, "files": [said + ".txt"], "meta": {said: said}}
    print(json.dumps({"id": request["id"], **({"error": said} if request["seed"] else reply)}), flush=True)
`;

test("markup stays text wherever it comes from @firefox", async ({ page, herd }) => {
  herd.write("parrot.py", parrot);
  const prompts = [{ prompt: markup, id: markup, params: { [markup]: markup } }, markup];
  await herd.finish(await herd.submit({ name: markup, command: "python parrot.py", prompts }));
  await page.goto(herd.link());

  const places = {
    "#/": [".campaign-row"],
    "#/campaigns/c1": ["h1", "td:nth-child(2)", "td:nth-child(3)"],
    "#/campaigns/c1?open=0": [".viewer header", ".stage", ".about > p", ".facts dt", ".facts dd"],
    "#/failures": ["h2", ".cause-text", ".output"],
    "#/jobs/j1": [".output"],
  };
  for (const [hash, selectors] of Object.entries(places)) {
    await page.evaluate((to) => location.assign(to), hash);
    for (const selector of selectors) await expect(page.locator(selector, { hasText: markup }).first()).toBeVisible();
    if (hash.includes("open")) await expect(page.locator(".about button").first()).toContainText(/onerror.*made/);
    await expect(page.locator("#made, img[src=x]")).toHaveCount(0);
  }
});

test("a long list is searched, scrolled and opened by keyboard, and the address keeps the place @firefox", async ({
  page,
  herd,
}) => {
  const prompts = Array.from({ length: 400 }, (_, index) => (index === 7 ? "refuse" : `Item ${index}`));
  await herd.finish(await herd.submit({ command: puppet, chunk_size: 10, params: { capacity: 32 }, prompts }));
  await page.goto(herd.link());
  await page.locator(".campaign-row a").click();
  const indices = page.locator("tbody td:first-child");

  await page.getByLabel("Show").selectOption("failed");
  await expect(indices).toHaveText(["7"]);
  await page.getByLabel("Show").selectOption("all");
  await page.getByRole("searchbox").pressSequentially("EM 33");
  await page.reload();
  await expect(indices).toContainText(["33", "330", "331"]);
  await expectAccessible(page);

  await page.getByRole("slider").focus();
  for (const key of ["ArrowRight", "ArrowRight", "Enter"]) await page.keyboard.press(key);
  await expect(indices.first()).toHaveText("20");
  await expect(async () => {
    await page.mouse.wheel(0, 50_000);
    await expect(indices.last()).toHaveText("399", { timeout: 300 });
  }).toPass();
  expect(await indices.count()).toBeLessThan(50);

  const last = page.getByRole("link", { name: "Item 399" });
  await last.press("Enter");
  await expect(page.locator(".stage")).toHaveText("ITEM 399");
  await page.keyboard.press("ArrowLeft");
  await expect(page.locator(".stage")).toHaveText("ITEM 398");
  await page.keyboard.press("Escape");
  await expect(last).toBeFocused();
});

test("a dropped table is shown as it was read, and a mistake is named without losing the form", async ({
  page,
  herd,
  errors,
}) => {
  await page.goto(herd.link());
  await openView(page, "New campaign");
  const dataTransfer = await page.evaluateHandle(() => {
    const transfer = new DataTransfer();
    transfer.items.add(new File(["id;prompt;animal\n1;nap 0;cat\n2;hello;dog\n"], "pets.csv"));
    return transfer;
  });
  await page.locator(".drop").dispatchEvent("drop", { dataTransfer });
  await expect(page.getByRole("list", { name: "Columns" }).getByRole("listitem")).toHaveText([
    /^id/,
    /^prompt/,
    /^animal/,
  ]);
  await page.getByText("How to read them").click();
  await page.getByLabel("Template").fill("A {animal}");
  await expect(page.getByRole("list", { name: "The first prompts" }).getByRole("listitem")).toHaveText([
    /^A cat/,
    /^A dog/,
  ]);

  await page.getByRole("button", { name: "Own engine" }).click();
  await page.getByLabel("Own engine").fill(puppet);
  await page.getByLabel("Add steps").click();
  await page.keyboard.type("4");
  await page.getByLabel("Folder").fill("not/absolute");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("absolute");
  await expect(page.getByLabel("Folder")).toHaveAttribute("aria-invalid", "true");
  forgiveFailedRequests(errors);
  await page.getByLabel("Folder").fill(herd.folder);
  await page.keyboard.press("Enter");
  await expect(page.locator("tbody td:nth-child(3)", { hasText: "A DOG" })).toBeVisible();
  expect((await herd.api("/campaigns")).items).toMatchObject([{ params: { steps: 4 }, counts: { total: 2 } }]);
});

test("the server's advice names the form's fields, and each of them is there", async ({ page, herd, errors }) => {
  await page.goto(herd.link());
  await openView(page, "New campaign");
  await page.getByLabel("Prompts", { exact: true }).fill('id\tprompt\n1\t"a"\n1\t"b"\n');
  await expect(page.getByRole("alert")).toContainText("or set “Columns to keep as data” to id to keep them");
  forgiveFailedRequests(errors);
  await page.getByText("How to read them").click();
  await page.getByLabel("Columns to keep as data").fill("id");
  await expect(page.locator(".message")).toContainText("“Quoting” set to csv removes them");
  await page.getByLabel("Quoting").selectOption("csv");
  await expect(page.getByRole("list", { name: "The first prompts" }).getByRole("listitem")).toHaveText([/^a/, /^b/]);
});

test("a line that was refused at submission is not offered for a retry", async ({ page, herd }) => {
  const line = { custom_id: "a", method: "POST", url: "/v1/completions", body: { prompt: "a", echo: true } };
  await page.goto(herd.link());
  await openView(page, "New campaign");
  await page.getByLabel("Prompts", { exact: true }).fill(JSON.stringify(line));
  await page.getByRole("button", { name: "Own engine" }).click();
  await page.getByLabel("Own engine").fill(puppet);
  await page.getByRole("button", { name: "Run 1 prompt" }).click();
  await expect(page.getByRole("region", { name: "Progress" })).toContainText("refused 1 line at submission");
  await expect(page.getByRole("button", { name: /^Retry/ })).toHaveCount(0);
});

test("a lost file is named, and a retry computes it again", async ({ page, herd }) => {
  await herd.finish(await herd.submit({ command: landscapes, prompts: ["Hills"] }));
  const [file] = (await herd.api("/campaigns/c1/files")).items;
  rmSync(file.path);
  await until(async () => (await herd.api("/campaigns/c1")).lost_results.count === 1);
  await page.goto(herd.link());
  await expect(page.locator(".campaign-row")).toContainText("1 with lost files");
  await page.locator(".campaign-row a").click();
  await expect(page.getByRole("region", { name: "The first lost files" })).toHaveText(file.name);
  await page.getByRole("button", { name: "Retry 1 prompt" }).click();
  await expect(page.locator(".heading .badge")).toHaveText("Done");
  await expect(page.getByRole("region", { name: "The first lost files" })).toHaveCount(0);
});

test("on a phone, a blocked campaign says why and is steered, and nothing is lost without a question @firefox", async ({
  page,
  herd,
  errors,
}) => {
  herd.write("broken");
  await herd.submit({ name: "W".repeat(80), command: puppet, prompts: ["wait gate"] });
  await page.setViewportSize({ width: 360, height: 740 });
  await page.goto(herd.link());
  const press = (name: string) => page.getByRole("button", { name, exact: true }).click();
  const expectState = async (state: string) => {
    await expect(page.locator(".heading .badge")).toHaveText(new RegExp(state, "i"));
    expect((await herd.api("/campaigns/c1")).state).toBe(state);
  };

  await expect(page.locator(".campaign-row")).toContainText(/Blocked.*The engine failed to start/);
  for (const hash of ["#/", "#/failures", "#/cluster", "#/jobs/j1", "#/new", "#/campaigns/c1"]) {
    await page.evaluate((to) => location.assign(to), hash);
    await expect(page.locator("main .card").first()).toBeVisible();
    expect(await page.evaluate(() => document.documentElement.scrollWidth), hash).toBeLessThanOrEqual(360);
  }
  await expect(page.getByRole("region", { name: "Details" })).toContainText("the weights are on fire");
  await press("Switch to the dark theme");
  await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
  await expectAccessible(page);

  herd.remove("broken");
  await press("Pause");
  await expectState("paused");
  await press("Resume");
  await expectState("active");
  await press("Cancel");
  await press("Keep it");
  await expectState("active");
  await press("Cancel");
  await press("Cancel the campaign");
  await expectState("cancelled");
  await press("Delete");
  await expectAccessible(page);
  expect(errors).toEqual([]);
  await press("Delete for good");
  await expect(page.getByText("No campaigns yet")).toBeVisible();
  expect((await herd.api("/campaigns")).items).toEqual([]);
  // The page may still have been asking about the campaign as it went.
  expect(errors.splice(0).filter((error) => !/404.*\/campaigns\/c1\b/.test(error))).toEqual([]);
});

test("a read-only browser can look and not touch, until the tokens are replaced", async ({ page, herd, errors }) => {
  await herd.finish(await herd.submit({ command: puppet, prompts: ["hello", "refuse"] }));
  const link = herd.link("--read-only");
  await page.goto(herd.record.url);
  await expectAccessible(page);
  await page.getByLabel("code").fill(link.split("code=")[1] ?? "");
  await page.keyboard.press("Enter");
  await openView(page, "Failures");
  await expect(page.getByText("only the server’s owner sees them")).toBeVisible();
  await page.locator("h2 a").click();
  await expect(page.getByText("HELLO", { exact: true })).toBeVisible();
  await expect(page.locator("main").getByRole("button")).toHaveText(["Export"]);
  await expect(page.getByRole("link", { name: "New campaign" })).toHaveCount(0);
  expect(errors).toEqual([]);

  herd.cli("token", "--rotate");
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
  await page.goto(link);
  await expect(page.getByRole("alert")).toContainText("was used already");
  forgiveFailedRequests(errors);
});

// Passes connections on to a port of loopback as the user nobody, as that user's `ssh -L` would.
const tunnel = `
process.setuid(65534);
const server = net.createServer((near) => stream.pipeline(near, net.connect(+process.argv[1], "127.0.0.1"), near, () => {}));
server.listen(0, "127.0.0.1", () => console.log("http://127.0.0.1:" + server.address().port));
`;

test("through another user's tunnel, a full session ends at the sign-in page", async ({ page, herd, errors }) => {
  test.skip(process.getuid?.() !== 0, "Only root can run a program as another user.");
  await page.goto(herd.link());
  await expect(page.getByText("No campaigns yet")).toBeVisible();
  const stored = await page.evaluate(() => ({ ...localStorage }));
  const other = spawn(process.execPath, ["-e", tunnel, new URL(herd.record.url).port]);
  try {
    await page.goto(String(await once(other.stdout, "data")).trim());
    await page.evaluate((items) => void Object.assign(localStorage, items), stored);
    await page.reload();
    const reason = "work only for the user who owns the server";
    await expect(page.locator(".sign-in").getByRole("alert")).toContainText(reason);
    expect(await page.evaluate(() => Object.keys(localStorage))).toEqual([]);

    await page.reload();
    await page.getByLabel("code").fill(herd.link());
    await page.keyboard.press("Enter");
    await expect(page.locator(".sign-in").getByRole("alert")).toContainText(reason);
    forgiveFailedRequests(errors);
  } finally {
    other.kill();
  }
});

test("whoever takes the port of a dead server is not shown the session", async ({ page, herd, errors }) => {
  await page.goto(herd.link());
  await expect(page.getByText("No campaigns yet")).toBeVisible();
  const secret = await page.evaluate(() => Object.values(localStorage).join().split(".")[1]);
  await herd.kill();

  let heard = "";
  const stranger = createServer((request, response) => {
    heard += JSON.stringify([request.url, request.headers]);
    request.on("data", (piece) => {
      heard += piece;
    });
    request.on("end", () => response.end('{"proof": "a guess"}'));
  });
  await once(stranger.listen(Number(new URL(herd.record.url).port), "127.0.0.1"), "listening");
  await expect(page.getByRole("alert").filter({ hasText: "does not know this browser" })).toBeVisible();
  stranger.close().closeAllConnections();
  expect(heard).toContain("challenge");
  expect(secret).toHaveLength(64);
  expect(heard).not.toContain(secret);
  forgiveFailedRequests(errors);
});
