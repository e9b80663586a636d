// A question as the fragment of an address. A field that a link leaves out is empty.
//
// The first release's links have no `v`. They are rewritten to say what they meant then.

import { MODES } from "./modes.js";

const VERSION = "2";
const MEANT_BY_EMPTY = { sizes: "()", strides: "()", guards: "True" };
const QUOTED_ARGUMENT = /^(\s*[^\s=]+\s*=\s*)(["'])(.+)\2(,?[ \t]*)$/gm;
const NEEDS_ITS_QUOTES = /[:"']|^\s*$|^(None|-?\d+[.e].*)$/i;

export function fragmentOf(mode, values) {
  const typed = Object.entries(values).filter(([, value]) => value);
  return `#${new URLSearchParams([["v", VERSION], ["mode", mode], ...typed])}`;
}

/** Return the mode and the fields' `values`, of which a link to a mode alone has none. */
export function questionIn(fragment) {
  const { v: version, mode, ...values } = Object.fromEntries(new URLSearchParams(fragment.slice(1)));
  if (!Object.hasOwn(MODES, mode)) return { mode: Object.keys(MODES)[0] };
  if (version) return { mode, values, isFromTheFuture: version !== VERSION };
  return Object.keys(values).length ? { mode, values: upgraded(mode, values) } : { mode };
}

function upgraded(mode, values) {
  for (const { name } of MODES[mode].fields) {
    if (!values[name]?.trim()) values[name] = MEANT_BY_EMPTY[name.split(".").at(-1)];
  }
  // Quotes around an argument were dropped, so that `'N'` was the symbol.
  values.args &&= values.args.replace(QUOTED_ARGUMENT, (line, name, _, text, end) =>
    NEEDS_ITS_QUOTES.test(text) ? line : name + text + end,
  );
  return values;
}
