// Signing in. docs/dashboard.md gives the scheme and its reasons.
import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, randomBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { createStore } from "../store.ts";
import { jsonPost, Refusal, send } from "./http.ts";

// One origin may show several servers, each under its own path.
const key = `promptherd session ${location.pathname}`;

export const session = createStore(localStorage.getItem(key));
addEventListener("storage", (event) => {
  if (event.key === key) session.set(event.newValue);
});

/** Why the sign-in page is shown, unless that was asked for. */
export const signInProblem = createStore<string | null>(null);

export const isOwners = (held: string | null) => held?.startsWith("owner-") ?? false;

export const useIsOwner = () => isOwners(session.useValue());

export const randomKey = () => bytesToHex(randomBytes(16));

/** A read-only code that the owner has opened, and has yet to accept. */
export const readOnlyOffer = createStore<string | null>(null);

/** With `fullOnly`, a read-only code is not used up, and becomes the `readOnlyOffer`. */
export async function signIn(code: string, fullOnly = false): Promise<void> {
  try {
    const reply: { session: string } = await (await send("/sessions", jsonPost({ code, full_only: fullOnly }))).json();
    localStorage.setItem(key, reply.session);
    signInProblem.set(null);
    session.set(reply.session);
  } catch (error) {
    if (error instanceof Refusal && error.problem.code === "read_only") readOnlyOffer.set(code);
    else signInProblem.set((error as Error).message);
  }
}

export function signOut(reason: string | null): void {
  localStorage.removeItem(key);
  signInProblem.set(reason);
  session.set(null);
  // The owner's session has turned out to be over, so there is nothing to ask about.
  const offer = readOnlyOffer.get();
  readOnlyOffer.set(null);
  if (offer !== null) signIn(offer);
}

/** Whether whoever answers at this address knows the session's secret already, and so may be shown it. */
export async function isOwnServer(held: string, signal: AbortSignal): Promise<boolean> {
  const [id, secret = ""] = held.split(".");
  const challenge = randomKey();
  const { proof } = await (await send("/sessions/proofs", { ...jsonPost({ id, challenge }), signal })).json();
  return proof === bytesToHex(hmac(sha256, utf8ToBytes(secret), utf8ToBytes(challenge)));
}

export const sessionHeader = (held: string) => ({ "X-Promptherd-Session": held });
