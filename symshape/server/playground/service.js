// The trip to the service. Integers are unbounded, so those that a double would round are BigInts.

const WAY_OUT = "Check your connection, and start `symshape serve` again if it has stopped.";

/** Without these, which came together, a large witness would be rounded in silence. */
export const hasExactJson = typeof JSON.rawJSON === "function";

export function toJson(value) {
  const exact = (_, part) => (typeof part === "bigint" ? JSON.rawJSON(`${part}`) : part);
  return JSON.stringify(value, exact, 2);
}

export function fromJson(text) {
  return JSON.parse(text, (_, value, parsed) => {
    const rounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
    return rounded && /^-?\d+$/.test(parsed.source) ? BigInt(parsed.source) : value;
  });
}

export const queryUrl = new URL("v1/query", location).href;

/** Return an answer, or an error in the contract's form whatever went wrong on the way. */
export async function ask(form, token, signal) {
  const failure = (kind, message) => ({ error: { kind, message } });
  const headers = { "Content-Type": "application/json" };
  if (token) headers.Authorization = `Bearer ${utf8Bytes(token)}`;
  try {
    const body = JSON.stringify(form);
    const response = await fetch(`${queryUrl}?form`, { method: "POST", headers, body, signal });
    if (response.headers.get("Content-Type")?.startsWith("application/json")) {
      return fromJson(await response.text());
    }
    const cause = `A proxy answered in the service's place, with ${response.status}.`;
    return failure("network", `${cause} ${WAY_OUT}`);
  } catch {
    return failure("network", `No answer came from ${location.host}. ${WAY_OUT}`);
  }
}

/** A header holds bytes, one to a character. */
const utf8Bytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));
