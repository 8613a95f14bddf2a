import { ImageOff } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { queries } from "../../api/client.ts";
import { imageQuery, useImage } from "../../api/queries.ts";
import type { Result } from "../../api/types.ts";
import { pause } from "../../timing.ts";

export const isImage = (name: string) => /\.(png|jpe?g|webp)$/i.test(name);

export const firstImages = (results: Result[]) => results.flatMap((result) => result.files.find(isImage) ?? []);

export const filePath = (campaign: string, name: string, kind: "files" | "thumbnails" = "files") =>
  `/campaigns/${campaign}/${kind}/${encodeURIComponent(name)}`;

/** So that new results appear with their pictures, and not as a flash of empty frames. */
export function fetchThumbnails(campaign: string, results: Result[]): Promise<unknown> {
  const fetches = firstImages(results).map((name) =>
    queries.prefetchQuery(imageQuery(filePath(campaign, name, "thumbnails"))),
  );
  return Promise.race([Promise.all(fetches), pause(2000)]);
}

export function Picture({ path, alt }: { path: string; alt: string }) {
  const { url, error } = useImage(path);
  if (error) return <ImageOff role="img" aria-hidden={false} aria-label={error.message} />;
  return url && <img src={url} alt={alt} decoding="async" />;
}

/** A frame whose picture is fetched when it comes near the screen. */
export function LazyPicture({ path, label }: { path: string; label: string }) {
  const ref = useRef<HTMLSpanElement>(null);
  const [isNear, setNear] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver(
      (entries) => entries.some((each) => each.isIntersecting) && setNear(true),
      {
        rootMargin: "400px",
      },
    );
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return (
    <span ref={ref} className="picture" role="img" aria-label={label}>
      {isNear && <Picture path={path} alt="" />}
    </span>
  );
}
