import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { test as base } from "./fixtures.ts";
import { type Herd, root } from "./herd.ts";

/** Restarts the server with a cache of its own, so that it has to download every model. */
export async function emptyHubCache(herd: Herd): Promise<void> {
  Object.assign(herd.env, { HF_HUB_CACHE: join(herd.folder, "cache"), HF_HUB_OFFLINE: "0" });
  await herd.kill();
  await herd.serve();
}

/** Its server asks a Hub whose downloads stall until the file "gate" exists, and are then refused. */
export const testWithSlowHub = base.extend({
  async herd({ herd }, use) {
    const hub = spawn("python", [join(root, "tests/python/slow_hub.py"), join(herd.folder, "gate")]);
    herd.env.HF_ENDPOINT = String(await once(hub.stdout, "data")).trim();
    await emptyHubCache(herd);
    await use(herd);
    hub.kill();
  },
});
