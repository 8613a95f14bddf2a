import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { expectAccessible, openView, test } from "./fixtures.ts";
import { puppet, root } from "./herd.ts";

const standIn = `
import json, pathlib, types
from stand_ins.gpus import StandInGpus
herd = types.SimpleNamespace(folder=pathlib.Path.cwd(), env={})
StandInGpus(herd, watts=250).change(0, temperature=None, name="<i>Stand-in</i>")
print(json.dumps(herd.env))
`;

test("a GPU's figures are shown as it works, and what it cannot report is not shown as zero", async ({
  page,
  herd,
}) => {
  const env = { ...process.env, PYTHONPATH: join(root, "tests") };
  Object.assign(herd.env, JSON.parse(execFileSync("python", ["-c", standIn], { cwd: herd.folder, env }).toString()));
  await herd.kill();
  await herd.serve();
  await herd.submit({ command: puppet, prompts: ["wait gate"] });
  await page.goto(herd.link());

  await openView(page, "Cluster");
  await expect(page.locator(".gpu-tiles li")).toContainText("93%250 W · 7.52 GB · –");
  await page.getByRole("link", { name: "<i>Stand-in</i>" }).click();
  const chart = (title: string) => page.locator(".gpu-charts > *", { has: page.getByRole("heading", { name: title }) });
  await expect(chart("Temperature")).toContainText("The device does not report this.");
  await chart("Power").getByRole("img").hover();
  await expect(chart("Power").locator(".legend")).toContainText("Power 250 W");
  await expectAccessible(page);

  herd.write("gate");
  await herd.finish("c1");
  await openView(page, "Campaigns");
  await expect(page.locator(".campaign-row .facts")).toContainText(/Energy[1-9][\d,.]* (J|Wh)/);
});
