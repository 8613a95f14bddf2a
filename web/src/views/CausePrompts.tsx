import { SearchX } from "lucide-react";
import { useCampaign } from "../api/campaigns.ts";
import { usePages } from "../api/queries.ts";
import type { FailedPrompt } from "../api/types.ts";
import { Badge } from "../parts/Badge.tsx";
import { Empty } from "../parts/Empty.tsx";
import { Problem } from "../parts/Message.tsx";
import { useTitle } from "../route.ts";
import { readable } from "../terminal.ts";
import { promptHref } from "./campaign/Causes.tsx";

/** The prompts that have met one cause of failures, each with its own error and its present state. */
export function CausePrompts({ id, cause }: { id: string; cause: string }) {
  useTitle(`Failures of ${id}`);
  const { campaign } = useCampaign(id);
  const path = `/campaigns/${encodeURIComponent(id)}/failures/${encodeURIComponent(cause)}`;
  const { pages, items } = usePages<FailedPrompt>(path, { limit: 100 });
  return (
    <>
      <header className="heading">
        <h1>Prompts with one cause</h1>
        {campaign && (
          <p className="muted">
            Of {id}, <a href={`#/campaigns/${id}?tab=failures`}>{campaign.name}</a>
          </p>
        )}
      </header>
      <Problem error={pages.error} />
      {pages.isSuccess && items.length === 0 && <Empty icon={SearchX} title="No prompt has met this cause" />}
      {items.length > 0 && (
        <ul className="card list" aria-label="Prompts">
          {items.map(({ index, prompt, state, error }) => (
            <li key={index} className="failed-prompt">
              <a className="cover clamped" href={promptHref(id, index)}>
                <span className="muted">#{index}</span> {prompt}
              </a>
              <p className="muted">{readable(error)}</p>
              <Badge state={state} />
            </li>
          ))}
        </ul>
      )}
      {pages.hasNextPage && (
        <button type="button" className="centred" onClick={() => pages.fetchNextPage()}>
          Show more prompts
        </button>
      )}
    </>
  );
}
