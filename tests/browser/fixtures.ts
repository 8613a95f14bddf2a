import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect, type Page } from "@playwright/test";
import { Herd } from "./herd.ts";
import { startProxy } from "./proxy.ts";

interface Fixtures {
  behindProxy: boolean;
  /** The addresses that the proxy was asked for. */
  proxyLog: string[];
  herd: Herd;
  /** What the browser has reported as errors. A test takes out those that it has provoked, and any other fails it. */
  errors: string[];
}

export const test = base.extend<Fixtures>({
  behindProxy: [false, { option: true }],
  proxyLog: ({ behindProxy: _ }, use) => use([]),
  async herd({ behindProxy, proxyLog }, use) {
    const herd = new Herd();
    const proxy = behindProxy ? await startProxy(() => herd.record.url, proxyLog) : null;
    if (proxy) herd.write("home/promptherd.toml", `[server]\npublic_url = "${proxy.url}"\n`);
    await herd.serve();
    await use(herd);
    proxy?.server.close().closeAllConnections();
    await herd.close();
  },
  // It needs the herd so that it ends first, while the server still runs.
  errors: [
    async ({ page, herd: _ }, use) => {
      const errors: string[] = [];
      page.on("console", (message) => {
        if (message.type() === "error") errors.push(`${message.text()} ${message.location().url}`);
      });
      page.on("pageerror", (error) => errors.push(String(error)));
      await use(errors);
      expect(errors).toEqual([]);
    },
    { auto: true },
  ],
});

/** Chromium itself reports every request that fails. This takes those out, and leaves what the page's code did wrong. */
export function forgiveFailedRequests(errors: string[]): void {
  errors.splice(0, errors.length, ...errors.filter((error) => !error.startsWith("Failed to load resource")));
}

export async function expectAccessible(page: Page): Promise<void> {
  const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  expect(serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`))).toEqual(
    [],
  );
}

/** The widths of the images that have been decoded. */
export const imageWidths = (page: Page, selector: string) =>
  page
    .locator(`${selector} img`)
    .evaluateAll((images: HTMLImageElement[]) => images.map((image) => image.naturalWidth));

export async function openView(page: Page, name: string): Promise<void> {
  await page.getByRole("navigation", { name: "Views" }).getByRole("link", { name }).click();
}

export const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).click();

/** Opens the form, pastes the prompts, and chooses the kind of engine with that label. */
export async function fillForm(page: Page, engine: string, value: string, prompts = "hello"): Promise<void> {
  await openView(page, "New campaign");
  await page.getByLabel("Prompts", { exact: true }).fill(prompts);
  await press(page, engine);
  await page.getByLabel(engine).fill(value);
}
