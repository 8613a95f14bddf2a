// Requests that carry no session.
import type { Problem } from "./types.ts";

/** The server has answered with a refusal. The message is its own. */
export class Refusal extends Error {
  readonly problem: Problem;
  constructor(problem: Problem) {
    super(problem.detail);
    this.problem = problem;
  }
}

export const awayMessage = "the server does not answer. Try again when it is back.";

/** `url` is relative to the page. Throws unless the request succeeds. */
export async function fetchOk(url: string, init: RequestInit): Promise<Response> {
  const response = await fetch(url, init).catch((error: unknown) => {
    throw init.signal?.aborted ? error : new Error(awayMessage);
  });
  if (response.ok) return response;
  // Any other error is a proxy's.
  if (response.headers.get("Content-Type") !== "application/problem+json") throw new Error(awayMessage);
  throw new Refusal(await response.json());
}

/** `path` is what follows /api/v1. */
export const send = (path: string, init: RequestInit) => fetchOk(`api/v1${path}`, init);

export function jsonPost(body: unknown, headers: Record<string, string> = {}): RequestInit {
  return { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json", ...headers } };
}
