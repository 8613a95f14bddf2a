import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { App } from "./App.tsx";
import { queries } from "./api/client.ts";
import { stayConnected } from "./api/live.ts";
import { isOwners, session, signIn } from "./api/session.ts";
import { replaceRoute } from "./route.ts";
import "./styles/index.css";

async function takeCodeFromLink(): Promise<void> {
  const code = /^#code=(.+)/.exec(location.hash)?.[1];
  if (!code) return;
  replaceRoute("#/");
  await signIn(code, isOwners(session.get()));
}

addEventListener("hashchange", takeCodeFromLink);
await takeCodeFromLink();
stayConnected();
createRoot(document.getElementById("root") as HTMLElement).render(
  <QueryClientProvider client={queries}>
    <App />
  </QueryClientProvider>,
);
