// Requests that carry no session.

/** The server has answered with a refusal. The message is its own. */
export class Refusal extends Error {
  readonly status: number;
  constructor(status: number, detail: string) {
    super(detail);
    this.status = status;
  }
}

export const awayMessage = "the server does not answer. Try again when it is back.";

/** `path` is what follows /api/v1. */
export async function send(path: string, init: RequestInit): Promise<Response> {
  const response = await fetch(`api/v1${path}`, init).catch((error: unknown) => {
    throw init.signal?.aborted ? error : new Error(awayMessage);
  });
  if (response.ok) return response;
  // Any other error is a proxy's.
  if (response.headers.get("Content-Type") !== "application/problem+json") throw new Error(awayMessage);
  throw new Refusal(response.status, (await response.json()).detail);
}

export function jsonPost(body: unknown, headers: Record<string, string> = {}): RequestInit {
  return { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json", ...headers } };
}
