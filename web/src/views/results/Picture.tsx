import { ImageOff } from "lucide-react";
import { useImage } from "../../api/queries.ts";

export const isImage = (name: string) => /\.(png|jpe?g|webp)$/i.test(name);

export const filePath = (campaign: string, name: string, kind: "files" | "thumbnails" = "files") =>
  `/campaigns/${campaign}/${kind}/${encodeURIComponent(name)}`;

export function Picture({ path, alt }: { path: string; alt: string }) {
  const { url, error } = useImage(path);
  if (error) return <ImageOff role="img" aria-hidden={false} aria-label={error.message} />;
  return url && <img src={url} alt={alt} decoding="async" />;
}
