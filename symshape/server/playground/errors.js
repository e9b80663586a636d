// An error as people read it: the fields at fault, marked and named, and the way out.

import { button, h, prose } from "./dom.js";
import { EXAMPLES } from "./examples.js";

const TITLES = {
  syntax: "This does not parse",
  invalid: "This is not a valid question",
  unsupported: "This is not modelled",
  contradiction: "No sizes satisfy these facts",
  limit: "This is past a limit",
  unauthorized: "This service needs a token",
  busy: "The service is busy",
  network: "The service was not reached",
};
const KEPT = "What you typed is kept, in this page and in its address.";
const LEADING_PLACE = /^[^\s`]+(, \S+)*: (column \d+: )?/;

export function failure({ kind, message, places = [], suggestion }, fields) {
  const [first, ...quoted] = message.split("\n");
  const isUndeclared = first.includes("not a declared symbol") && fields.symbols && !suggestion;
  const blamed = places.flatMap((place) => marked(place, fields));
  const named = [...new Map(blamed.map((link) => [link.textContent, link])).values()];
  const cause = named.length ? withoutPlaces(first) : first;
  const title = suggestion ? "The launch does not fit the kernel" : TITLES[kind];
  return [
    h("h2.headline", h("span.badge.bad", "error"), " ", title ?? "Something went wrong"),
    named.length && h("p.blamed", h("small", "In"), named.map((link) => [" ", link])),
    h("p", kind === "unauthorized" ? "Enter a valid token, and run again." : prose(cause)),
    quoted.length && h("pre.excerpt", quoted.join("\n")),
    isUndeclared && h("p", "Add it under ", fields.symbols.link(), "."),
    suggestion && offer(suggestion, fields),
    ["network", "busy"].includes(kind) && [h("p", KEPT), h("p", retryButton())],
  ];
}

/** The links above a message name its places, in the form's words and not the query's. */
function withoutPlaces(message) {
  const cause = message.replace(LEADING_PLACE, "").replace(/assume\[\d+\] (?=`)/g, "");
  return cause.replace(/^[a-z](?=[a-z]* )/, (initial) => initial.toUpperCase());
}

/** Mark the place, and return a link to it. A path such as `assume[2]` starts with its field. */
function marked({ field: path, line, column }, fields) {
  const owns = ({ name }) => path === name || [".", "["].some((c) => path.startsWith(name + c));
  const field = Object.values(fields).find(owns);
  if (!field) return [];
  // Elsewhere a column counts from the start of an item, and not of the line.
  const isWhole = path === field.name;
  const place = { line: line ?? field.lineOf(path.slice(field.name.length)) };
  field.markInvalid(place.line);
  return [field.link(isWhole ? { ...place, column } : place)];
}

function retryButton() {
  return button("Try again", () => document.getElementById("question").requestSubmit());
}

function offer(suggestion, fields) {
  const fill = () => {
    const texts = withGuesses(suggestion, fields); // anew, since more may have been typed
    for (const [name, text] of Object.entries(texts)) fields[name].write(text);
    document.getElementById("status").textContent =
      "These are guesses. Make the sizes, strides and grid those of your launch, and run.";
    fields.args.goTo({ line: 1 });
  };
  const { args, grid, symbols } = withGuesses(suggestion, fields);
  return [
    h("p", "These are guessed from the kernel's signature and masks, for you to correct:"),
    h("pre.excerpt", `${args}\n\nGrid: ${grid}\nSymbols: ${symbols}`),
    h("p", h("button.primary", { type: "button", onclick: fill }, "Fill in the launch")),
  ];
}

/** The guesses replace what an example left behind, and only add to what the user typed. */
function withGuesses({ args, grid, symbols }, fields) {
  const own = (name) => {
    const { value } = fields[name].control;
    return Object.values(EXAMPLES.triton).some((example) => example[name] === value) ? "" : value;
  };
  // Where the user has begun on the arguments, the other fields are theirs too.
  const kept = (name) => (own("args").trim() ? fields[name].control.value : own(name)).trim();
  const typedLines = own("args").split("\n");
  const typed = (name) => typedLines.find((line) => line.split("=")[0].trim() === name);
  const lineFor = ([name, value]) => typed(name) ?? `${name} = ${spelled(value)}`;
  const declared = new Set(kept("symbols").match(/[\p{L}_][\p{L}\p{N}_]*/gu));
  const added = Object.keys(symbols).filter((name) => !declared.has(name));
  const { min, max } = symbols[added[0]] ?? {};
  const declaration = added.length ? `${added.join(", ")}=${min}..${max}` : "";
  return {
    args: Object.entries(args).map(lineFor).join("\n"),
    grid: kept("grid") || grid.join(", "),
    symbols: `${kept("symbols")} ${declaration}`.trim(),
    assume: kept("assume"),
  };
}

/** Write an argument as the form takes it. */
function spelled(value) {
  if (value?.sizes) return `${value.sizes.join(", ")} : ${value.strides.join(", ")}`;
  return typeof value === "boolean" ? (value ? "True" : "False") : value;
}
