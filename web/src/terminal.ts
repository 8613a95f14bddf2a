// What programs print for a terminal, as plain text.

// Colours and cursor movements; titles and links; the shorter escape sequences.
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for.
const escapes = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])/g;

// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for.
const controls = /[\x00-\x08\x0b-\x1f\x7f]/g;

// What a worker has put before an engine's line, as in "[GPU 0] [c3] ".
const tags = /^(?:\[GPU [^\]]*\] )?(?:\[c\d+(?: c\d+)*\] )?/;

function withoutErased(text: string): string {
  if (!text.includes("\b")) return text;
  const kept: string[] = [];
  for (const character of text) {
    if (character === "\b") kept.pop();
    else kept.push(character);
  }
  return kept.join("");
}

// A progress bar redraws its line, and only the last drawing matters.
function lastDrawing(line: string): string {
  const tag = tags.exec(line)?.[0] ?? "";
  const drawings = line.slice(tag.length).split("\r").map(withoutErased);
  return tag + (drawings.findLast((drawing) => drawing.trim()) ?? "").replace(controls, "");
}

export const readable = (text: string) => text.replace(escapes, "").split("\n").map(lastDrawing).join("\n");
