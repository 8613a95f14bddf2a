import { expect } from "@playwright/test";
import { expectAccessible, openView, test } from "./fixtures.ts";
import { puppet } from "./herd.ts";

test("a GPU's figures are shown as it works, and what it cannot report is not shown as zero", async ({
  page,
  herd,
}) => {
  herd.standInGpus('StandInGpus(herd, watts=250).change(0, temperature=None, name="<i>Stand-in</i>")');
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
