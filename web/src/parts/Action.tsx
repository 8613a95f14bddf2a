import type { LucideIcon } from "lucide-react";
import { type MouseEvent, type ReactNode, useState } from "react";
import { attempt } from "./Toasts.tsx";

interface Props {
  icon: LucideIcon;
  work: () => Promise<unknown>;
  className?: string;
  /** It keeps its place and the focus, and does nothing. */
  isOff?: boolean;
  children: ReactNode;
}

/** A button that asks the server for something, and is deaf until that has answered. */
export function Action({ icon: Icon, work, className, isOff, children }: Props) {
  const [isBusy, setBusy] = useState(false);
  const start = async ({ detail: clicks }: MouseEvent) => {
    // The server may answer between the halves of a double click, and the second would then meet another action.
    if (isBusy || isOff || clicks > 1) return;
    setBusy(true);
    await attempt(work());
    setBusy(false);
  };
  return (
    <button type="button" className={className} aria-disabled={isBusy || isOff} onClick={start}>
      <Icon /> {children}
    </button>
  );
}
