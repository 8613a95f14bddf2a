// Makes docs/dashboard.webp from a real run:
//   ./run build && ./run exec scripts/npm-install tests/browser && ./run exec node tests/browser/screenshot.ts
import { execFileSync } from "node:child_process";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { Herd, launch, root, until } from "./herd.ts";

const lands = ["Mountains", "A forest", "Dunes", "A lake", "Hills"];
const lights = ["at dawn", "at noon", "at sunset", "at night", "in mist", "in summer"];
const prompts = Array.from({ length: 1500 }, (_, index) => `${lands[index % 5]} ${lights[index % 6]}`);

const herd = new Herd();
const browser = await launch();
try {
  herd.write("home/promptherd.toml", "[pools.local]\nmax_jobs = 2\n");
  copyFileSync(join(import.meta.dirname, "landscapes.py"), join(herd.folder, "landscapes.py"));
  await herd.serve();
  const params = { size: 320, format: "jpeg" };
  const id = await herd.submit({
    name: "Five lands in six lights",
    command: "python landscapes.py",
    params,
    chunk_size: 4,
    prompts,
  });
  await until(async () => (await herd.api(`/campaigns/${id}`)).counts.done > 0.55 * prompts.length, 600);

  const page = await browser.newPage({ viewport: { width: 1440, height: 1084 }, colorScheme: "dark" });
  await page.goto(herd.link());
  await page.locator(".campaign-row a").click();
  await page.waitForFunction(() => {
    const pictures = [...document.querySelectorAll(".tile")].map((tile) => tile.querySelector("img"));
    return document.querySelector(".plot canvas") && pictures.length > 0 && pictures.every((one) => one?.naturalWidth);
  });
  await page.mouse.move(0, 0);
  const shrink =
    "import sys; from PIL import Image; Image.open(sys.stdin.buffer).save(sys.argv[1], quality=92, method=6)";
  execFileSync("python", ["-c", shrink, join(root, "docs/dashboard.webp")], { input: await page.screenshot() });
} finally {
  await browser.close();
  await herd.close();
}
