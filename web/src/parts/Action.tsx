import type { LucideIcon } from "lucide-react";
import { type ReactNode, useState } from "react";
import { attempt } from "./Toasts.tsx";

interface Props {
  icon: LucideIcon;
  work: () => Promise<unknown>;
  className?: string;
  children: ReactNode;
}

/** A button that asks the server for something, and is deaf until that has answered. */
export function Action({ icon: Icon, work, className, children }: Props) {
  const [isBusy, setBusy] = useState(false);
  const start = async () => {
    if (isBusy) return;
    setBusy(true);
    await attempt(work());
    setBusy(false);
  };
  return (
    <button type="button" className={className} aria-disabled={isBusy} onClick={start}>
      <Icon /> {children}
    </button>
  );
}
