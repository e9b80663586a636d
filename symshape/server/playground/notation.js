// From what is typed to the keys of a query. Symbols and views are written as for the command.
// Expressions are passed on unread.

const NAME = String.raw`[\p{L}_][\p{L}\p{N}_]*`;
const INTEGER = String.raw`[-+]?\d+`;
const DECLARATION = new RegExp(
  String.raw`(?<names>${NAME}(?:,${NAME})*)` +
    String.raw`(?:>=(?<least>${INTEGER})|=(?<only>${INTEGER})` +
    String.raw`|=(?<min>${INTEGER})?(?<dots>\.\.)(?<max>${INTEGER})?)?` +
    String.raw`(?:@(?<hint>${INTEGER}))?(?:[\s,;]+|$)`,
  "guy",
);
const SPACED = /\s*([,@]|>=|(?<!<)=)\s*|\s*(\.\.)(?:\s*(?=[-+\d]))?/g;
const LITERALS = new Map([["True", true], ["False", false], ["None", null]]);
const FLOAT = /^-?(0|[1-9]\d*)(?=[.e])(\.\d+)?(e[-+]?\d+)?$/i;
const CLAUSE =
  /^(?:(?<key>dtype|storage)\s+(?<word>\S+)|values(?<min>.*?)\.\.(?<max>.*)|(?<order>unique|sorted))$/;

/** Its message starts with the key at fault, as the service's do. */
export class NotationError extends Error {}

export const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);

export function symbols(text) {
  const tight = text.trim().replace(SPACED, "$1$2");
  const declared = new Map();
  let end = 0;
  for (const { 0: whole, groups } of tight.matchAll(DECLARATION)) {
    const { names, least, only, dots, hint } = groups;
    const ends = { min: dots ? groups.min : (least ?? only ?? "0"), max: groups.max ?? only, hint };
    const given = Object.entries(ends).filter(([, value]) => value);
    for (const name of names.split(",")) {
      if (declared.has(name)) throw new NotationError(`symbols: \`${name}\` is declared twice`);
      declared.set(name, Object.fromEntries(given.map(([key, value]) => [key, integer(value)])));
    }
    end += whole.length;
  }
  if (end < tight.length) {
    throw new NotationError(
      `symbols: cannot read \`${tight.slice(end, end + 60)}\`. Write \`n\` (at least 0), ` +
        "`n=1..`, `n=1..64` or `n=..` (any integer), and put other conditions under Assume.",
    );
  }
  return Object.fromEntries(declared);
}

/** Split a list, in brackets or not, at its own commas. */
export function items(list) {
  const text = list.trim();
  const found = [""];
  let depth = 0;
  let closings = 0;
  for (const character of text) {
    depth += "([".includes(character) - ")]".includes(character);
    closings += depth === 0;
    if (character === "," && depth === 0) found.push("");
    else found[found.length - 1] += character;
  }
  if (closings === 1 && /^(\(.*\)|\[.*\])$/s.test(text)) return items(text.slice(1, -1));
  if (!found.at(-1).trim()) found.pop();
  return found.map((item) => item.trim());
}

export function view(sizes, strides, offset = "") {
  return { sizes: items(sizes), strides: items(strides), offset: offset.trim() || 0 };
}

/** A Triton kernel's: `name = value` on each line. */
export function launchArguments(text) {
  const given = new Map();
  for (const [at, line] of lines(text).entries()) {
    const refusal = (problem) => new NotationError(`args[${at}]: ${problem}`);
    const [, name, value] = line.match(/^([^\s=]+)\s*=\s*(.+?),?$/) ?? [];
    if (!name) throw refusal(`write \`name = value\`, not \`${line.slice(0, 60)}\``);
    if (given.has(name)) throw refusal(`\`${name}\` is given twice`);
    given.set(name, argument(value, refusal));
  }
  return Object.fromEntries(given);
}

function argument(text, refusal) {
  if (LITERALS.has(text)) return LITERALS.get(text);
  if (/^-?\d+$/.test(text)) return integer(text);
  if (FLOAT.test(text)) return JSON.rawJSON(text); // or 1.0 would become an integer
  if (/^(["']).*\1$/.test(text)) return text.slice(1, -1);
  return text.includes(":") ? pointer(text, refusal) : text;
}

function pointer(text, refusal) {
  const [layout, ...clauses] = text.split(";").map((part) => part.trim());
  const parts = layout.split(":");
  if (parts.length < 2 || parts.length > 3) {
    throw refusal("write a pointer as `sizes : strides` or `sizes : strides : offset`");
  }
  const given = view(...parts);
  for (const clause of clauses.filter(Boolean)) {
    const { key, word, min, max, order } = clause.match(CLAUSE)?.groups ?? {};
    const ends = { min: min?.trim() || undefined, max: max?.trim() || undefined };
    if (key) given[key] = word;
    else if (order) given.values = { ...given.values, [order]: true };
    else if (min !== undefined) given.values = { ...given.values, ...ends };
    else {
      const known = "`values 0..n - 1`, `unique`, `sorted`, `dtype int32` or `storage NAME`";
      throw refusal(`after a pointer's \`;\` comes ${known}, not \`${clause.slice(0, 60)}\``);
    }
  }
  return given;
}

const integer = (text) => (Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text));
