import { chmodSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, type Page } from "@playwright/test";
import { expectAccessible, forgiveFailedRequests, openView, test } from "./fixtures.ts";
import { type Herd, inferenceServer } from "./herd.ts";

const server = `${inferenceServer} --port {port}`;
const markup = "<b>bold</b>";

/** Restarts the server with a stand-in for vLLM on its PATH. Returns the folder of a model for it. */
async function installVllm(herd: Herd, pool = ""): Promise<string> {
  for (const name of ["programs", "big"]) mkdirSync(join(herd.folder, name));
  herd.write("programs/vllm", `#!/bin/sh\ncd "${herd.folder}" && exec ${inferenceServer} "$@"\n`);
  chmodSync(join(herd.folder, "programs/vllm"), 0o755);
  herd.write("big/config.json", '{"model_type": "qwen3_moe"}');
  herd.write("home/promptherd.toml", `[pools.local]\n${pool}`);
  herd.env.PATH = `${join(herd.folder, "programs")}:${herd.env.PATH}`;
  await herd.kill();
  await herd.serve();
  return join(herd.folder, "big");
}

async function openForm(page: Page, herd: Herd): Promise<void> {
  await page.goto(herd.link());
  await openView(page, "New campaign");
  await page.getByLabel("Prompts", { exact: true }).fill(markup);
}

const run = (page: Page) => page.getByRole("button", { name: "Run 1 prompt" }).click();
const engineChooser = (page: Page) => page.getByRole("combobox", { name: "Engine", exact: true });
const part = (page: Page, name: string) => page.getByRole("dialog").getByRole("region", { name, exact: true });
const setting = (page: Page, name: string) => page.locator(`.facts dt:text-is("${name}") + dd`);

async function expectRefusal(page: Page, label: string, words: string): Promise<void> {
  await run(page);
  await expect(page.getByRole("alert")).toContainText(words);
  await expect(page.locator("[aria-invalid=true]")).toHaveAccessibleName(label);
  await expect(page.locator("[aria-invalid=true]")).toBeVisible();
}

test("a model gets an engine, with the fields that apply to it", async ({ page, herd, errors }) => {
  const model = await installVllm(herd);
  await openForm(page, herd);
  await page.getByLabel("Model").fill(model);
  await expect(page.getByLabel(/Arguments of the engine|Concurrency|GPUs for each engine/)).toHaveCount(0);
  await run(page);
  await expect(page.getByRole("alert")).toContainText("set “Engine” to vllm or transformers");

  await engineChooser(page).selectOption("vllm");
  await page.getByLabel("Arguments of the engine").fill("--api-key k");
  await expectRefusal(page, "Arguments of the engine", "cannot give --api-key");
  await page.getByLabel("Arguments of the engine").fill(`--max-model-len 4096  --a='{"b": 1, "c": 2}' "d \\"e\\""`);
  await page.getByLabel("GPUs for each engine").fill("0");
  await expectRefusal(page, "GPUs for each engine", "“GPUs for each engine” must");
  await page.getByLabel("GPUs for each engine").fill("2");
  await expectRefusal(page, "GPUs for each engine", "has 0 GPUs");
  await page.getByLabel("GPUs for each engine").fill("1");
  await page.getByLabel("Concurrency").fill("3");
  await page.getByText("The shape of the answers").click();
  await page.getByLabel("Choices").fill("a");
  await expectRefusal(page, "Choices", "two or more");
  await page.getByLabel("Choices").fill("a, b");
  await expectAccessible(page);
  forgiveFailedRequests(errors);

  await run(page);
  await expect(page.locator(".heading")).toContainText(`${model} · vllm`);
  await page.getByRole("link", { name: markup }).click();
  await expect(part(page, "Choices").locator("dt, dd")).toHaveText(["a", "75%", "b", "25%"]);
  const { started } = JSON.parse(readFileSync(join(herd.folder, "server.jsonl"), "utf8").split("\n")[0] ?? "");
  expect(started.slice(-4)).toEqual(["--max-model-len", "4096", '--a={"b": 1, "c": 2}', 'd "e"']);
  await page.keyboard.press("Escape");
  await page.getByRole("link", { name: "Settings" }).click();
  await expect(setting(page, "Engine")).toHaveText("vllm");
  await expect(setting(page, "GPUs for each engine")).toHaveText("1");
  await expect(setting(page, "Concurrency")).toHaveText("3");
});

test("a pool's engine is the default, and a field that is hidden is not submitted", async ({ page, herd }) => {
  herd.standInGpus("StandInGpus(herd, cards=4)");
  const model = await installVllm(herd, 'engine = "vllm"\ngpus = 4\ngpus_per_engine = 2\n');
  await openForm(page, herd);
  await page.getByLabel("Model").fill(model);
  await expect(engineChooser(page).locator(":checked")).toHaveText("vllm (default)");
  await page.getByLabel("Concurrency").fill("3");
  await engineChooser(page).selectOption("transformers");
  await expect(page.getByLabel("Concurrency")).toHaveCount(0);
  await page.getByText("Further options").click();
  await page.getByLabel("Paused").check();
  await run(page);
  await expect(page.locator(".heading")).toContainText("transformers · 2 GPUs for each engine");
  await openView(page, "Cluster");
  await expect(page.getByRole("region", { name: "Pool local" })).toContainText("vllm · 2 GPUs for each engine");
});

test("an inference server needs no model, and answers under a schema", async ({ page, herd, errors }) => {
  await openForm(page, herd);
  await engineChooser(page).selectOption("vllm");
  await page.getByRole("button", { name: "Inference server" }).click();
  await page.getByLabel("Inference server").fill(inferenceServer);
  await page.getByLabel("Folder").fill(herd.folder);
  await expectRefusal(page, "Inference server", "needs {port}");
  await page.getByLabel("Inference server").fill(server);
  await page.getByText("The shape of the answers").click();
  await page.getByLabel("JSON schema").fill('{"type": ');
  await page.getByText("The shape of the answers").click();
  await expectRefusal(page, "JSON schema", "object");
  await page.getByLabel("JSON schema").fill('{\n  "type": "object"\n}');
  await expectAccessible(page);
  forgiveFailedRequests(errors);

  await run(page);
  await page.getByRole("link", { name: markup }).click();
  await expect(part(page, "Parsed JSON").locator("pre")).toHaveText(`{ "said": "${markup}" }`);
  await expect(page.getByRole("dialog").locator("b")).toHaveCount(0);
});

test("a result shows its reasoning, tool calls, log-probabilities and embedding", async ({ page, herd }) => {
  const prompts = [
    "think",
    { prompt: "call", params: { tools: [{ type: "function", function: { name: markup } }] } },
    { prompt: markup, params: { logprobs: 2 } },
    { prompt: "tokens 250", params: { logprobs: 0 } },
  ];
  await herd.finish(await herd.submit({ server, prompts }));
  await herd.finish(await herd.submit({ server, task: "embed", prompts: ["abc"] }));
  await page.goto(herd.link());
  await page.locator('a[href="#/campaigns/c1"]').click();
  await expect(page.getByRole("cell", { name: `Calls ${markup}` })).toBeVisible();
  await page.getByLabel("Show").selectOption("all");
  await expect(page.locator(".answers tbody tr").first()).toContainText("think");
  await page.getByRole("link", { name: "think" }).click();
  await part(page, "Result").getByText("Reasoning").click();
  await expect(part(page, "Result").getByRole("paragraph")).toHaveText(["Hmm.", "Yes."]);

  const next = () => page.getByRole("button", { name: "Next" }).click();
  await next();
  await expect(part(page, "Result")).toHaveText(`Tool calls${markup}({"a": 1})`);
  await next();
  const tokens = part(page, "Log-probabilities");
  await expect(tokens.getByRole("cell")).toHaveText(['"<B>BOLD</B>"', "-0.511", '"<B>BOLD</B>" -0.511 · "b" -1.61']);
  await expectAccessible(page);
  await next();
  await expect(tokens.locator("tbody tr")).toHaveCount(200);
  await tokens.getByRole("button", { name: "Show more of the 250 tokens" }).click();
  await expect(tokens.locator("tbody tr")).toHaveCount(250);
  await page.keyboard.press("Escape");

  await openView(page, "Campaigns");
  await page.locator('a[href="#/campaigns/c2"]').click();
  await expect(page.getByRole("cell", { name: "An embedding of 2 numbers" })).toBeVisible();
  await page.getByRole("link", { name: "abc" }).click();
  await expect(part(page, "Result")).toHaveText("Embedding2 numbers: 3, 0.5");
});
