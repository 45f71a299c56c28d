/* Reads the page's deflated blocks, and the numbers in them. */

declare const DecompressionStream: new (format: "deflate") => TransformStream<Uint8Array>;

function fromBase64(text: string): Uint8Array {
  const { fromBase64: native } = Uint8Array as { fromBase64?: (text: string) => Uint8Array };
  if (native) return native(text);
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes;
}

async function inflate(script: HTMLElement): Promise<[string, Uint8Array]> {
  const packed = new Response(fromBase64(script.textContent ?? ""));
  const stream = packed.body?.pipeThrough(new DecompressionStream("deflate"));
  return [script.dataset["block"] ?? "", new Uint8Array(await new Response(stream).arrayBuffer())];
}

export async function readBlocks(): Promise<Map<string, Uint8Array>> {
  const scripts = document.querySelectorAll<HTMLElement>("script[data-block]");
  return new Map(await Promise.all(Array.from(scripts, inflate)));
}

/** ULEB128 numbers below 2^31. */
export function indices(bytes: Uint8Array): Uint32Array {
  const values = new Uint32Array(bytes.length);
  let count = 0;
  for (let at = 0; at < bytes.length; ) {
    let byte = bytes[at++];
    let value = byte & 0x7f;
    for (let shift = 7; byte & 0x80; shift += 7) {
      byte = bytes[at++];
      value |= (byte & 0x7f) << shift;
    }
    values[count++] = value;
  }
  return values.subarray(0, count);
}

/** ULEB128 numbers of any size. */
export function amounts(bytes: Uint8Array): Float64Array {
  const values = new Float64Array(bytes.length);
  let count = 0;
  for (let at = 0; at < bytes.length; ) {
    let byte = bytes[at++];
    let value = byte & 0x7f;
    for (let scale = 0x80; byte & 0x80; scale *= 0x80) {
      byte = bytes[at++];
      value += (byte & 0x7f) * scale;
    }
    values[count++] = value;
  }
  return values.subarray(0, count);
}

/** Each is stored as its distance from the one before. */
export function times(bytes: Uint8Array): Float64Array {
  const values = amounts(bytes);
  for (let i = 1; i < values.length; i++) values[i] += values[i - 1];
  return values;
}
