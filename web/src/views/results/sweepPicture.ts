// A sweep's grid as one PNG, in black on white whatever the theme.
import { request } from "../../api/client.ts";
import { Refusal } from "../../api/http.ts";
import type { Result } from "../../api/types.ts";
import { capitalised } from "../../format.ts";
import { answerOf } from "./Answer.tsx";
import { filePath, isImage } from "./Picture.tsx";
import type { Grid } from "./sweepLayout.ts";

// Browsers make no larger canvas.
const longestSide = 16_000;
const mostPixels = 64_000_000;

const thumbnailSide = 384;
const fetchesAtOnce = 4;

interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

/** Null if the server has no such picture, or it cannot be read. */
async function fetchPicture(path: string): Promise<ImageBitmap | null> {
  try {
    return await createImageBitmap(await (await request(path)).blob());
  } catch (error) {
    if (error instanceof Refusal || error instanceof DOMException) return null;
    throw error;
  }
}

/** Breaks lines at spaces, or anywhere in a word that is too long, and ends in "…" if the box is too small. */
function write(pen: CanvasRenderingContext2D, text: string, box: Box, lineHeight: number): void {
  const most = Math.max(Math.floor(box.height / lineHeight), 1);
  const lines = [""];
  for (const letter of text.replace(/\s+/g, " ")) {
    const line = lines.pop() ?? "";
    const space = line.lastIndexOf(" ");
    if (pen.measureText(line + letter).width <= box.width || letter === " ") lines.push(line + letter);
    else lines.push(...(space > 0 ? [line.slice(0, space), line.slice(space + 1) + letter] : [line, letter]));
    if (lines.length > most) {
      lines.splice(most - 1, 2, `${lines[most - 1]}…`);
      break;
    }
  }
  const x = pen.textAlign === "center" ? box.x + box.width / 2 : box.x;
  for (const [place, line] of lines.entries()) pen.fillText(line, x, box.y + place * lineHeight, box.width);
}

/** A cell has the size of the first picture, as far as that is readable and fits. */
function measure({ columns, rows }: Grid, first: { width: number; height: number }) {
  const shape = first.height / first.width;
  // In widths of a cell, with the titles and the gaps.
  const [across, down] = [1.04 * (columns.length + 1.1), rows.length * (shape + 0.04) + 0.5];
  const fitting = Math.min(longestSide / across, longestSide / down, Math.sqrt(mostPixels / (across * down)));
  const width = Math.floor(Math.min(Math.max(first.width, 256), 1024, fitting));
  return { width, height: Math.round(width * shape), gap: Math.ceil(width / 32), line: width / 12 };
}

export async function drawGrid(campaign: string, title: string, grid: Grid): Promise<Blob> {
  const imageOf = (result: Result) => result.files.find(isImage);
  const firstName = grid.rows.flatMap(({ cells }) => [...cells.values()].flatMap((cell) => imageOf(cell) ?? []))[0];
  const first = (firstName && (await fetchPicture(filePath(campaign, firstName)))) || { width: 384, height: 256 };
  const { width, height, gap, line } = measure(grid, first);
  const top = Math.ceil(gap + 4.5 * line);
  const boxAt = (column: number, row: number) => ({
    x: gap + column * (width + gap),
    y: top + row * (height + gap),
    width,
    height,
  });
  const inset = (box: Box) => ({ x: box.x + gap, y: box.y + gap, width: width - 2 * gap, height: height - 2 * gap });
  const end = boxAt(grid.columns.length + 1, grid.rows.length);
  const canvas = Object.assign(document.createElement("canvas"), { width: end.x, height: end.y });
  const pen = canvas.getContext("2d");
  if (!pen) throw new Error("this browser cannot draw a picture of that size.");
  const use = (colour: string, weight = 400, align: CanvasTextAlign = "left") =>
    Object.assign(pen, { fillStyle: colour, font: `${weight} ${0.72 * line}px Inter, sans-serif`, textAlign: align });

  use("#fff").fillRect(0, 0, end.x, end.y);
  Object.assign(pen, { textBaseline: "top", imageSmoothingQuality: "high" });
  write(use("#596178"), title, { x: 2 * gap, y: 2 * gap, width: end.x - 4 * gap, height: line }, line);
  for (const [place, column] of grid.columns.entries()) {
    const box = { ...boxAt(place + 1, 0), y: top - 2.2 * line, height: 2.1 * line };
    write(use("#000", 600, "center"), column.title, box, line);
  }
  const cells = grid.rows.flatMap(({ first: { prompt }, details, cells }, row) => {
    const box = inset(boxAt(0, row));
    const above = details ? 2 * line : 0;
    write(use("#000", 600), details, { ...box, height: 2.1 * line }, line);
    write(use("#000"), prompt, { ...box, y: box.y + above, height: box.height - above }, line);
    return grid.columns.map(({ key }, column) => ({ result: cells.get(key), box: boxAt(column + 1, row) }));
  });

  const isSmall = Math.max(width, height) <= thumbnailSide && Math.max(first.width, first.height) > thumbnailSide;
  const drawCells = async () => {
    for (let cell = cells.shift(); cell; cell = cells.shift()) {
      const { result, box } = cell;
      if (!result) continue;
      const name = imageOf(result);
      const picture = name && (await fetchPicture(filePath(campaign, name, isSmall ? "thumbnails" : "files")));
      use("#f0f2f6").fillRect(box.x, box.y, width, height);
      if (picture) {
        const scale = Math.min(width / picture.width, height / picture.height);
        const [wide, high] = [scale * picture.width, scale * picture.height];
        pen.drawImage(picture, box.x + (width - wide) / 2, box.y + (height - high) / 2, wide, high);
        picture.close();
      } else {
        const text = name ? "The picture cannot be read." : answerOf(result) || capitalised(result.state);
        write(use(result.error ? "#b4182f" : "#000"), text, inset(box), line);
      }
    }
  };
  await Promise.all(Array.from({ length: fetchesAtOnce }, drawCells));
  const png = await new Promise<Blob | null>((resolve) => canvas.toBlob(resolve));
  if (!png) throw new Error("this browser cannot save a picture of that size.");
  return png;
}
