import { toast } from "../parts/Toasts.tsx";
import { pause } from "../timing.ts";
import { get, post, saveAs } from "./client.ts";
import { session } from "./session.ts";
import type { DownloadOutcome } from "./types.ts";

// A link is good for a minute.
const longestStart = 60;

/** Why the download broke off, or null if it got through. */
async function faultOf(code: string): Promise<string | null> {
  let hasStarted = false;
  for (let round = 0; session.get() !== null; ++round) {
    await pause(round === 0 ? 200 : 1000);
    // The download may well go on while the page has no connection of its own, as when it is hidden.
    const outcome = await get<DownloadOutcome>(`/downloads/${code}/outcome`).catch(() => null);
    if (outcome === null) continue;
    if (outcome.state === "sent") return null;
    if (outcome.state === "failed") return outcome.error;
    if (outcome.state === "dropped") return "it was cancelled, or the connection was lost. Start it again.";
    if (outcome.state === "sending") hasStarted = true;
    else if (hasStarted) return "the server was restarted. Start it again.";
    else if (round > longestStart) return "the browser did not fetch it, or the server was restarted. Start it again.";
  }
  return null;
}

/** Has the browser itself fetch it, so that an export of any size goes straight to disk. Tells if it breaks off. */
export async function download(path: string, name: string): Promise<void> {
  const { code } = await post<{ code: string }>("/downloads", { path, name });
  saveAs(`api/v1/downloads/${code}`, name);
  faultOf(code).then((fault) => fault && toast(`The download of ${name} broke off: ${fault}`, true));
}
