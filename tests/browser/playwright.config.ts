import { defineConfig } from "@playwright/test";
import { inFirefox } from "./firefox.ts";
import { launchOptions } from "./herd.ts";
import { proxyHost } from "./proxy.ts";

const args = [...launchOptions.args, "--no-proxy-server", `--host-resolver-rules=MAP ${proxyHost} 127.0.0.1`];

export default defineConfig<{ behindProxy: boolean }>({
  outputDir: "../../build/browser",
  forbidOnly: true,
  workers: 1,
  reporter: "list",
  // The limits only keep a broken test from hanging.
  timeout: 240_000,
  expect: { timeout: 45_000 },
  use: { launchOptions: { ...launchOptions, args }, actionTimeout: 45_000, screenshot: "only-on-failure" },
  projects: [
    { name: "at /" },
    { name: "behind a proxy", testMatch: "journey.spec.ts", use: { behindProxy: true, colorScheme: "dark" } },
    { name: "in Firefox", grep: /journey\.spec|@firefox/, use: inFirefox },
  ],
});
