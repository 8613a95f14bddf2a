import { Ban, Columns2, CopyPlus, Download, Pause, Play, RotateCcw, Trash2 } from "lucide-react";
import { useState } from "react";
import { deleteCampaign, needsBudget, steer, unfinished } from "../../api/campaigns.ts";
import { useIsOwner } from "../../api/session.ts";
import type { Campaign } from "../../api/types.ts";
import { countOf } from "../../format.ts";
import { Action } from "../../parts/Action.tsx";
import { Confirm } from "../../parts/Dialog.tsx";
import { attempt, toast } from "../../parts/Toasts.tsx";
import { ExportDialog } from "./ExportDialog.tsx";
import { useProceed } from "./useProceed.tsx";

/** One button that pauses and resumes, so that it keeps its place and the focus. */
export function PauseOrResume({ campaign }: { campaign: Campaign }) {
  const { id, state, pause_reason } = campaign;
  const { proceed, question } = useProceed(id);
  const isPaused = state === "paused";
  // Such a campaign asks for a new budget further down.
  const isHeld = needsBudget(campaign);
  const resumption = pause_reason === "pilot" ? "Run the rest" : "Resume";
  const canResume = isPaused && !isHeld;
  if (!useIsOwner()) return null;
  return (
    <>
      <Action
        icon={canResume ? Play : Pause}
        className={canResume ? "toggle primary" : "toggle"}
        isOff={isHeld || unfinished(campaign) === 0}
        work={() => (isPaused ? proceed("resume") : steer(id, "pause"))}
      >
        {canResume ? resumption : isHeld ? "Paused" : "Pause"}
      </Action>
      {question}
    </>
  );
}

export function Retry({ campaign: { id, counts, refused } }: { campaign: Campaign }) {
  const count = counts.failed - refused + counts.cancelled;
  const { proceed, question } = useProceed(id);
  if (!useIsOwner() || count === 0) return null;
  return (
    <>
      <Action icon={RotateCcw} work={() => proceed("retry")}>
        Retry {countOf(count, "prompt")}
      </Action>
      {question}
    </>
  );
}

export function Actions({ campaign }: { campaign: Campaign }) {
  const { id, name, counts } = campaign;
  const [dialog, setDialog] = useState<"export" | "cancel" | "delete" | null>(null);
  const close = () => setDialog(null);
  const isOwner = useIsOwner();
  const left = unfinished(campaign);
  // Pause and Cancel stay when the campaign ends, or another button would slide under the pointer.
  const [wasUnfinished, setWasUnfinished] = useState(false);
  if (left > 0 && !wasUnfinished) setWasUnfinished(true);
  const remove = async () => {
    await deleteCampaign(id);
    location.hash = "#/";
    toast(`Campaign ${id} was deleted.`);
  };
  return (
    <div className="row actions">
      {wasUnfinished && <PauseOrResume campaign={campaign} />}
      {isOwner && wasUnfinished && (
        <button type="button" aria-disabled={left === 0} onClick={() => left > 0 && setDialog("cancel")}>
          <Ban /> Cancel
        </button>
      )}
      {isOwner && (
        <a className="button" href={`#/new?again=${id}`}>
          <CopyPlus /> Run again
        </a>
      )}
      <a className="button" href={`#/compare?campaigns=${id}`}>
        <Columns2 /> Compare
      </a>
      <button type="button" onClick={() => setDialog("export")}>
        <Download /> Export
      </button>
      {isOwner && (
        <button type="button" className="icon" aria-label="Delete" title="Delete" onClick={() => setDialog("delete")}>
          <Trash2 />
        </button>
      )}
      {dialog === "export" && <ExportDialog campaign={campaign} onClose={close} />}
      {dialog === "cancel" && (
        <Confirm
          title={`Cancel “${name}”?`}
          action="Cancel the campaign"
          onConfirm={() => attempt(steer(id, "cancel"))}
          onClose={close}
        >
          This gives up {countOf(left, "unfinished prompt")}, and the work on those that are running. The results so far
          stay, and Retry runs the rest.
        </Confirm>
      )}
      {dialog === "delete" && (
        <Confirm
          title={`Delete “${name}”?`}
          action="Delete for good"
          onConfirm={() => attempt(remove())}
          onClose={close}
        >
          This removes {countOf(counts.done, "result")} from the server
          {left > 0 && `, and gives up ${countOf(left, "unfinished prompt")}`}. It cannot be undone. What you have
          exported stays.
        </Confirm>
      )}
    </div>
  );
}
