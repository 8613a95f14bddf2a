import { useWindowVirtualizer } from "@tanstack/react-virtual";
import { useEffect, useLayoutEffect, useRef, useState } from "react";

export interface Sight {
  /** Called while the last rows are in sight. */
  onEnd: () => void;
  /** Called with whether the first row has been scrolled away. */
  onScrolled: (isScrolled: boolean) => void;
}

/** The width of an element and its distance from the top of the page, with the size of a rem. */
export function useBox() {
  const ref = useRef<HTMLDivElement>(null);
  const [box, setBox] = useState({ width: 0, top: 0, rem: 16 });
  useLayoutEffect(() => {
    const measure = () => {
      const { width = 0, top = 0 } = ref.current?.getBoundingClientRect() ?? {};
      const rem = Number.parseFloat(getComputedStyle(document.documentElement).fontSize);
      setBox({ width, top: Math.round(top + scrollY), rem });
    };
    measure();
    const observer = new ResizeObserver(measure);
    observer.observe(document.body);
    return () => observer.disconnect();
  }, []);
  return { ref, ...box };
}

/** Of rows of one height that begin at `top`, those to draw, and the space that stands for the others. */
export function useRowsInSight(count: number, height: number, top: number, { onEnd, onScrolled }: Sight) {
  const overscan = Math.ceil(300 / height);
  const virtualizer = useWindowVirtualizer({ count, estimateSize: () => height, scrollMargin: top, overscan });
  // biome-ignore lint/correctness/useExhaustiveDependencies: the virtualizer keeps the old height until it is told.
  useLayoutEffect(() => virtualizer.measure(), [height]);
  const rows = virtualizer.getVirtualItems();
  const first = rows[0]?.index ?? 0;
  const end = (rows.at(-1)?.index ?? -1) + 1;
  useEffect(() => {
    onScrolled(scrollY > top);
    if (end >= count) onEnd();
  });
  return { first, end, before: first * height, after: (count - end) * height };
}
