// The event stream, and what it has told.
import { createParser } from "eventsource-parser";
import { createStore } from "../store.ts";
import { Refusal, send } from "./http.ts";
import { parseJson } from "./json.ts";
import { isOwnServer, session, sessionHeader, signOut } from "./session.ts";
import type { Campaign, Job, Pool, Totals } from "./types.ts";

interface Things {
  campaign: Record<string, Campaign>;
  pool: Record<string, Pool>;
  job: Record<string, Job>;
  problem: Record<string, { id: string; detail: string }>;
}

const nothing = (): Things => ({ campaign: {}, pool: {}, job: {}, problem: {} });

const noTotals: Totals = {
  campaigns: 0,
  troubled: 0,
  counts: { total: 0, pending: 0, running: 0, done: 0, failed: 0, cancelled: 0 },
  joules: null,
  stamp: "",
};

/** `now` is by the server's clock, and is 0 until the server has been heard. */
export const live = createStore({ ...nothing(), totals: noTotals, now: 0 });

export const link = createStore<{ state: "connecting" | "live" | "away" }>({ state: "connecting" });

// The server sends something every five seconds.
const longestSilence = 15_000;

async function listen(held: string, stop: AbortController, heard: () => void): Promise<void> {
  const things = nothing();
  let totals = noTotals;
  const parser = createParser({
    onEvent({ event = "", data }) {
      const thing = parseJson<ReturnType<typeof JSON.parse>>(data);
      if (event === "totals") totals = thing;
      if (event === "gone") delete things[thing.kind as keyof Things]?.[thing.id];
      if (event in things) things[event as keyof Things][thing.id ?? thing.name] = thing;
      if (event !== "tick") return;
      const { campaign, pool, job, problem } = things;
      const now = Date.parse(thing.time);
      live.set({ campaign: { ...campaign }, pool: { ...pool }, job: { ...job }, problem: { ...problem }, totals, now });
      if (link.get().state !== "live") link.set({ state: "live" });
      heard();
    },
  });
  // EventSource cannot send a header. JupyterHub's proxy streams only what is asked for with exactly this Accept.
  const headers = { ...sessionHeader(held), Accept: "text/event-stream" };
  const response = await send("/events", { headers, signal: stop.signal });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let piece = await reader?.read(); piece?.value; piece = await reader?.read()) parser.feed(piece.value);
}

let hangUp = () => {};

function connect(failures: number): void {
  hangUp();
  const held = session.get();
  // A browser opens only six connections to a server, so hidden tabs must not keep theirs.
  if (held === null || document.hidden) return;

  const stop = new AbortController();
  let timer = 0;
  hangUp = () => {
    clearTimeout(timer);
    stop.abort();
  };
  const lost = (error?: unknown) => {
    if (stop.signal.aborted) return;
    hangUp();
    // Asking again would not help: the session has ended, or is not accepted from this socket or address.
    if (error instanceof Refusal && [401, 403].includes(error.problem.status)) return signOut(error.message);
    link.set({ state: "away" });
    timer = window.setTimeout(() => connect(failures + 1), Math.min(250 * 2 ** failures, 2000));
  };
  const watch = () => {
    clearTimeout(timer);
    timer = window.setTimeout(lost, longestSilence);
  };
  watch();
  isOwnServer(held, stop.signal)
    .then((isOwn) => {
      if (!isOwn) return signOut("the server here does not know this browser: its tokens or its port have changed.");
      return listen(held, stop, () => {
        failures = 0;
        watch();
      });
    })
    .then(() => lost(), lost);
}

/** Keeps a stream open from now on, whenever there is a session and the page is in sight. */
export function stayConnected(): void {
  const restart = () => {
    link.set({ state: "connecting" });
    connect(0);
  };
  session.subscribe(restart);
  document.addEventListener("visibilitychange", restart);
  restart();
}

/** Ids such as c3 and j7 count up. */
export const newestFirst = (a: { id: string }, b: { id: string }) => Number(b.id.slice(1)) - Number(a.id.slice(1));
