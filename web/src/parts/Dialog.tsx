import { type ComponentProps, type ReactNode, useLayoutEffect, useRef } from "react";

/** Modal for as long as it is rendered. Escape calls `onClose`, and the focus returns to where it was. */
export function Dialog({ onClose, ...props }: Omit<ComponentProps<"dialog">, "onClose"> & { onClose: () => void }) {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    return () => dialog?.close();
  }, []);
  return <dialog ref={ref} closedby="any" onClose={onClose} {...props} />;
}

interface Question {
  title: string;
  action: string;
  dismissal?: string;
  onConfirm: () => void;
  onClose: () => void;
  children: ReactNode;
}

export function Confirm({ title, action, dismissal = "Keep it", onConfirm, onClose, children }: Question) {
  const confirm = () => {
    onClose();
    onConfirm();
  };
  return (
    <Dialog className="small-dialog" aria-label={title} onClose={onClose}>
      <div className="stack">
        <h2>{title}</h2>
        <p className="muted">{children}</p>
        <div className="row end">
          <button type="button" onClick={onClose}>
            {dismissal}
          </button>
          <button type="button" className="danger" onClick={confirm}>
            {action}
          </button>
        </div>
      </div>
    </Dialog>
  );
}
