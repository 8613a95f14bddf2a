import type { ReactNode } from "react";

export function Card({ title, aside, children }: { title: string; aside?: ReactNode; children: ReactNode }) {
  return (
    <section className="card stack">
      <header className="row spread">
        <h2>{title}</h2>
        {aside && <div className="muted small">{aside}</div>}
      </header>
      {children}
    </section>
  );
}
