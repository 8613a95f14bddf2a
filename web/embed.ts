import { writeFileSync } from "node:fs";
import { extname } from "node:path";
import { gzipSync } from "node:zlib";
import type { Plugin } from "vite";

const contentTypes: Record<string, string> = {
  ".css": "text/css; charset=utf-8",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".svg": "image/svg+xml",
  ".txt": "text/plain; charset=utf-8",
  ".woff2": "font/woff2",
};

function stringView(bytes: Buffer): string {
  const escaped = Array.from(bytes, (byte) => `\\${byte.toString(8)}`).join("");
  return `{"${escaped}", ${bytes.length}}`;
}

function pageFile(path: string, bytes: Buffer): string {
  const type = contentTypes[extname(path)];
  if (!type) throw new Error(`embed.ts knows no content type for ${path}. Add one.`);
  const gzipped = gzipSync(bytes, { level: 9 });
  const gains = gzipped.length < 0.9 * bytes.length;
  return `  {"${path}", "${type}", ${stringView(bytes)}, ${gains ? stringView(gzipped) : "{}"}},\n`;
}

/** Writes what Vite has built as the C++ source that defines page_files(). */
export function embed(destination: string): Plugin {
  return {
    name: "embed",
    generateBundle: {
      order: "post",
      handler(_, bundle) {
        const files = Object.values(bundle).map((file) =>
          pageFile(file.fileName, Buffer.from(file.type === "chunk" ? file.code : file.source)),
        );
        writeFileSync(
          destination,
          `#include "server/dashboard/page_files.hpp"\n
static constexpr promptherd::PageFile files[] = {\n${files.join("")}};\n
std::span<const promptherd::PageFile> promptherd::page_files() { return files; }\n`,
        );
      },
    },
  };
}
