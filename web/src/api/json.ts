// JSON that keeps every digit of a long integer, such as the id 1790000000000000123, which a number would round.
// Such an integer becomes a raw JSON value: `JSON.stringify`, and so `plain`, write it as it was read.

declare global {
  // A browser from before 2025 may lack these, and then rounds.
  interface JSON {
    rawJSON?: (text: string) => object;
    isRawJSON?: (value: unknown) => boolean;
  }
}

function keepDigits(_key: string, value: unknown, { source = "" }: { source?: string } = {}): unknown {
  const isRounded = typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source);
  return isRounded ? (JSON.rawJSON?.(source) ?? value) : value;
}

export function parseJson<T = unknown>(text: string): T {
  // A reviver makes parsing several times as slow, and most texts have no need of one.
  return JSON.parse(text, /(?<![\d.])\d{16}/.test(text) ? keepDigits : undefined);
}

export const readJson = async <T>(response: Response) => parseJson<T>(await response.text());

/** Whether it is a JSON object, which a long integer is not. */
export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON?.(value);
