import { Star as StarIcon } from "lucide-react";
import { useIsOwner } from "../../api/session.ts";
import { useSetStar, useStars } from "../../api/stars.ts";
import { attempt } from "../../parts/Toasts.tsx";

interface Props {
  campaign: string;
  index: number;
  /** The key that presses it, in a dialog that knows of it. */
  shortcut?: string;
}

/** A reader sees a star, and the owner also sets it. */
export function Star({ campaign, index, shortcut }: Props) {
  const isStarred = useStars(campaign).has(index);
  const setStar = useSetStar(campaign, index);
  const isOwner = useIsOwner();
  if (!isOwner) {
    return (
      isStarred && (
        <span className="star" role="img" aria-label="Starred">
          <StarIcon />
        </span>
      )
    );
  }
  return (
    <button
      type="button"
      className="star quiet icon"
      aria-label={`Star #${index} of ${campaign}`}
      aria-pressed={isStarred}
      aria-keyshortcuts={shortcut}
      title={shortcut ? `Star (${shortcut})` : "Star"}
      onClick={() => attempt(setStar.mutateAsync(!isStarred))}
    >
      <StarIcon />
    </button>
  );
}
