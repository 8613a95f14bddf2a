import { Copy } from "lucide-react";
import { attempt, toast } from "./Toasts.tsx";

/** A line for the terminal. */
export function Command({ line }: { line: string }) {
  const copy = () => attempt(navigator.clipboard.writeText(line).then(() => toast("Copied.")));
  return (
    <div className="command">
      <code>{line}</code>
      {isSecureContext && (
        <button type="button" className="quiet icon" aria-label="Copy the command" onClick={copy}>
          <Copy />
        </button>
      )}
    </div>
  );
}
