// Requests that carry the session. A `path` is what follows /api/v1.
import { onlineManager, QueryClient } from "@tanstack/react-query";
import { awayMessage, fetchOk, jsonPost, Refusal, send } from "./http.ts";
import { readJson } from "./json.ts";
import { link } from "./live.ts";
import { session, sessionHeader } from "./session.ts";

const isLive = () => link.get().state === "live";

export const queries = new QueryClient({
  defaultOptions: {
    queries: { retry: (failures, error) => !(error instanceof Refusal) && failures < 2, gcTime: 60_000 },
    mutations: { networkMode: "always" },
  },
});
onlineManager.setOnline(false);
onlineManager.setEventListener((setOnline) => link.subscribe(() => setOnline(isLive())));
session.subscribe(() => queries.clear());

// While the stream is down, anybody may have the server's port.
function untilLive(): Promise<void> {
  return new Promise((resolve, reject) => {
    const end = () => {
      unsubscribe();
      clearTimeout(timer);
      if (isLive()) resolve();
      else reject(new Error(awayMessage));
    };
    const unsubscribe = link.subscribe(() => isLive() && end());
    const timer = setTimeout(end, 3000);
  });
}

async function withSession(init: RequestInit): Promise<RequestInit> {
  if (!isLive()) await untilLive();
  return { ...init, headers: { ...init.headers, ...sessionHeader(session.get() ?? "") } };
}

export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  return send(path, await withSession(init));
}

export async function getOpenApi<T>(signal: AbortSignal): Promise<T> {
  return (await fetchOk("openapi.json", await withSession({ signal }))).json();
}

export async function get<T>(path: string, signal?: AbortSignal): Promise<T> {
  return readJson(await request(path, { signal }));
}

export async function post<T>(path: string, body: unknown = {}, headers?: Record<string, string>): Promise<T> {
  return readJson(await request(path, jsonPost(body, headers)));
}

export const saveAs = (href: string, name: string) =>
  Object.assign(document.createElement("a"), { href, download: name }).click();

/** Saves what the page holds. It has no type, so that a browser never takes it for a page. */
export function saveContent(content: BlobPart, name: string): void {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  saveAs(href, name);
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
