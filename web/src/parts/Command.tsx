import { Copy } from "lucide-react";
import { attempt, toast } from "./Toasts.tsx";

export const copyText = (text: string) => attempt(navigator.clipboard.writeText(text).then(() => toast("Copied.")));

/** A line for the terminal. */
export function Command({ line }: { line: string }) {
  return (
    <div className="command">
      <code>{line}</code>
      {isSecureContext && (
        <button type="button" className="quiet icon" aria-label="Copy the command" onClick={() => copyText(line)}>
          <Copy />
        </button>
      )}
    </div>
  );
}
