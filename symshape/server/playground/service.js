// The trip to the service. Integers are unbounded, so those that a double would round are BigInts.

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
    return failure("network", `a proxy answered in the service's place, with ${response.status}`);
  } catch (error) {
    return failure("network", `no answer came from the service: ${error.message}`);
  }
}

/** A header holds bytes, one to a character. */
const utf8Bytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));
