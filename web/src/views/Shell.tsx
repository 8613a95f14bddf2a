import { Layers, LogOut, Moon, Plus, Server, Sun, TriangleAlert, Unplug } from "lucide-react";
import type { ReactNode } from "react";
import { useTotals } from "../api/campaigns.ts";
import { link, live } from "../api/live.ts";
import { signOut, useIsOwner } from "../api/session.ts";
import { time } from "../format.ts";
import logo from "../logo.svg";
import { Sentence } from "../parts/Message.tsx";
import { useRoute } from "../route.ts";
import { switchTheme, theme } from "../theme.ts";
import { ReadOnlyQuestion } from "./ReadOnlyQuestion.tsx";

function Navigation() {
  const [view = "campaigns"] = useRoute().segments;
  const { troubled } = useTotals();
  const current = (...views: string[]) => (views.includes(view) ? "page" : undefined);
  return (
    <nav aria-label="Views">
      <a href="#/" aria-current={current("campaigns", "compare")}>
        <Layers /> Campaigns
      </a>
      <a href="#/failures" aria-current={current("failures")}>
        <TriangleAlert /> Failures {troubled > 0 && <span className="count">{troubled}</span>}
      </a>
      <a href="#/cluster" aria-current={current("cluster", "jobs")}>
        <Server /> Cluster
      </a>
      {useIsOwner() && (
        <a href="#/new" aria-current={current("new")}>
          <Plus /> New campaign
        </a>
      )}
    </nav>
  );
}

export function Away() {
  const { now } = live.useValue();
  const since = now > 0 ? `This page shows ${time(new Date(now).toISOString())}. ` : "";
  const mend = `${since}It reconnects by itself; if no server runs, \`promptherd dashboard\` starts one.`;
  return (
    <div className="away" role="alert">
      <Unplug />
      <p>
        <b>The server is away.</b> <Sentence text={mend} />
      </p>
    </div>
  );
}

export function Shell({ children }: { children: ReactNode }) {
  const { state } = link.useValue();
  const isDark = theme.useValue() === "dark";
  const themeLabel = `Switch to the ${isDark ? "light" : "dark"} theme`;
  return (
    <>
      <header className="top">
        <div className="top-bar">
          <a className="brand" href="#/">
            <img src={logo} alt="" /> promptherd
          </a>
          <Navigation />
          <div className="row top-tools">
            {!useIsOwner() && <span className="chip">Read-only</span>}
            <span className="badge" data-state={state}>
              {{ live: "Live", away: "Away", connecting: "Connecting" }[state]}
            </span>
            <button
              type="button"
              className="quiet icon"
              aria-label={themeLabel}
              title={themeLabel}
              onClick={switchTheme}
            >
              {isDark ? <Sun /> : <Moon />}
            </button>
            <button
              type="button"
              className="quiet icon"
              aria-label="Sign out"
              title="Sign out"
              onClick={() => signOut(null)}
            >
              <LogOut />
            </button>
          </div>
        </div>
        {state === "away" && <Away />}
      </header>
      <main className="stack loose" data-link={state}>
        {children}
      </main>
      <ReadOnlyQuestion />
    </>
  );
}
