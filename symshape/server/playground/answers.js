// Answers as people read them. Each function takes the answer, the query and the form's fields by
// name, marks the lines at fault, and gives nodes, of which the first is the headline.

import { code, h, listing, prose } from "./dom.js";

const TONES = {
  always: "good",
  proved: "good",
  never: "bad",
  refuted: "bad",
  sometimes: "mixed",
  unknown: "plain",
  skipped: "mixed",
};

const WORST_FIRST = ["refuted", "unknown", "proved"];

// How each reads when it is proved, refuted and unknown.
const READINGS = {
  non_overlapping: [
    "No two elements share an address",
    "Two elements can share an address",
    "An overlap is neither found nor ruled out",
  ],
  disjoint: [
    "The views never share an element",
    "The views can share an element",
    "A collision is neither found nor ruled out",
  ],
  parallel: ["Loop $ is parallel", "Loop $ is not parallel", "Loop $ is not proved parallel"],
  in_bounds: ["$ is in bounds", "$ can be out of bounds", "$ is not proved in bounds"],
  initialised: [
    "$ is written before it is read",
    "$ can be read before it is written",
    "$ is not proved to be written",
  ],
  race_free: ["No two programs race", "Two programs can race", "A race is not ruled out"],
  lane_race_free: [
    "No two lanes of a program race",
    "Two lanes of a program can race",
    "A race between lanes is not ruled out",
  ],
  well_formed: [
    "$ is well-formed",
    "$ can be ill-formed",
    "$ is not proved well-formed",
  ],
  no_overflow: ["No int32 index wraps", "An int32 index can wrap", "An overflow is not ruled out"],
  kernel: ["$ is safe at every size", "$ has a fault", "$ is not proved safe"],
  launch: ["$ is safe at every size that you allow", "$ has a fault", "$ is not proved safe"],
};
const CLAIMS = {
  always: "It holds at every size",
  never: "It holds at no size",
  sometimes: "It depends on the sizes",
  unknown: "It is neither proved nor refuted",
};
const PROPERTIES = {
  is_contiguous: "Packed from the last dimension to the first: `x.is_contiguous()`.",
  is_non_overlapping_and_dense: "Packed in some order of the dimensions, with no gap or overlap.",
  is_channels_last_contiguous:
    "Rank 4, and packed as NHWC: `x.is_contiguous()` for `torch.channels_last`.",
  is_channels_last:
    "PyTorch's guess at the format, from the order of the strides alone. It allows gaps, and is " +
    "misled by sizes of 0 and 1, so it can differ from the row above.",
  is_channels_last_3d_contiguous: "Rank 5, and packed as NDHWC: the same for `torch.channels_last_3d`.",
  is_channels_last_3d: "PyTorch's guess at the format for rank 5, from the order of the strides.",
};
const EXPORTS = { python: "Python", c: "C", smtlib: "SMT-LIB", json: "JSON" };
const MEMORY_MAP = "A column is an address, with the indices of the elements there.";
const GRAPH = "Dependences, from earlier to later. A loop carries those in red.";
const EXCERPT_LENGTH = 160;
const LEAST_SCALE = 0.8; // of a picture, which scrolls rather than become unreadable

export function claim(answer, query) {
  const needs = query?.assume.length && answer.needs?.map((need) => h("div", code(need)));
  return [
    headline(answer.verdict, CLAIMS[answer.verdict], provided(answer.given)),
    facts({
      ...evidence(answer),
      "The proof needs": needs && (needs.length ? needs : "only the symbols' ranges"),
      "Settled by": answer.verdict !== "unknown" && answer.by.replace("_", " "),
    }),
  ];
}

export function simplified({ expr, min, max, given }) {
  const bound = (end) => (end === null ? "no bound found" : code(end));
  return [
    headline("always", "It equals ", code(expr), provided(given)),
    facts({ "At least": bound(min), "At most": bound(max) }),
  ];
}

export function layout(answer) {
  const property = ([name, meaning]) =>
    item(
      badge(answer[name].verdict, answer[name].verdict === "never"), // that is no fault
      [h("code", name.split(/(?=_)/).map((word) => [word, h("wbr")])), h("small", prose(meaning))],
      facts(evidence(answer[name])),
    );
  const check = answer.non_overlapping;
  return [
    headline(check.verdict, reading("non_overlapping", check), provided(answer.given)),
    facts({ ...collision(check, "view", "view"), Elements: code(answer.numel) }),
    picture(answer.picture, MEMORY_MAP),
    h("ul.findings", Object.entries(PROPERTIES).map(property)),
  ];
}

export function overlap(answer) {
  const check = answer.disjoint;
  return [
    headline(check.verdict, reading("disjoint", check), provided(check.given)),
    facts(collision(check, "a", "b")),
    picture(answer.picture, MEMORY_MAP),
  ];
}

export function guards(answer, query, fields) {
  for (const field of answer.conflict ? [fields.guards, fields.assume] : []) {
    for (const [at, line] of field.lines.entries()) {
      if (answer.conflict.includes(line.trim())) field.markInvalid(at + 1);
    }
  }
  const [kept, given] = [answer.guards.length, query.guards.length];
  const summary = answer.conflict
    ? "No sizes satisfy these guards"
    : `${count(given, "guard")} given, ${kept} kept`;
  const dropped = ({ guard, implied_by }) =>
    h("div", code(guard), " follows from ", implied_by.length ? joined(implied_by) : "the ranges");
  return [
    h("h2.headline", h("span", summary, provided(answer.given))),
    !kept && h("p", "The symbols' ranges and the assumptions are all that must be checked."),
    h("ul.findings", answer.guards.map((guard) => h("li", code(guard)))),
    !answer.irredundant && h("p", "The time ran out, so some of these may be redundant."),
    facts(
      answer.conflict
        ? { "In conflict": joined(answer.conflict) }
        : { Dropped: answer.dropped?.map(dropped) },
    ),
    Object.entries(EXPORTS).map(([key, title]) => listing(title, answer[key], key === "python")),
  ];
}

export function kernels(answer, _, { source }) {
  const [only, ...others] = answer.kernels;
  if (!only) return [headline(answer.verdict, `The source was ${answer.reason}`)];
  const title = (kernel) => reading("kernel", kernel, code(kernel.name));
  const findings = (kernel) => {
    // `+=` is a read and a write, which make the same finding.
    const key = (f) => JSON.stringify([f.check, f.subject, f.verdict, f.places]);
    const distinct = [...new Map(kernel.findings.map((f) => [key(f), f])).values()];
    const named = distinct.map((f) => ({ ...f, subject: code(f.subject) }));
    return findingList(named, source, kernel.given);
  };
  const skipped = answer.skipped ?? [];
  const unchecked = ({ name, reason, ...place }) => {
    source.markLine(place.line);
    const words = [code(name), " ", lineButton(source, place)];
    return item(badge("skipped"), words, facts({ Reason: prose(reason) }));
  };
  const subject = answer.verdict === "proved" ? "Each kernel" : "A kernel";
  const summary = others.length ? reading("kernel", answer, subject) : title(only);
  const left = skipped.length === 1 ? code(skipped[0].name) : count(skipped.length, "function");
  const caveat = ["; ", left, skipped.length === 1 ? " was" : " were", " not checked"];
  return [
    headline(answer.verdict, summary, skipped.length && caveat),
    skipped.length && h("ul.findings", skipped.map(unchecked)),
    answer.kernels.map((kernel) => [others.length && h("h3", title(kernel)), findings(kernel)]),
    answer.kernels.some((kernel) => kernel.dependences?.length) && picture(answer.picture, GRAPH),
    answer.kernels.map((kernel) => dependenceList(kernel, source)),
  ];
}

export function launch(answer, query, { source, kernel }) {
  const checks = Object.keys(answer).filter((key) => answer[key]?.verdict);
  const findings = checks.map((check) => {
    const access = answer[check].verdict === "proved" ? "Every access" : "An access";
    const subject = check === "well_formed" ? "The launch" : access;
    return { ...answer[check], check, subject, required: true };
  });
  const verdict = WORST_FIRST.find((each) => findings.some((f) => f.verdict === each));
  return [
    headline(verdict, reading("launch", { verdict }, code(query.kernel))),
    query.note && h("p", prose(query.note), " To check another, name it under ", kernel.link(), "."),
    findingList(findings, source),
  ];
}

export function explanation({ claims, fix, complete }, _, { text }) {
  if (!claims.length && !complete) return [h("h2.headline", "The text is too long for the budget")];
  if (!claims.length) {
    const advice =
      "Paste the whole error, with its line such as `Not all values of`, `Could not guard on` " +
      "or `Guard failed`, or give one condition on each line.";
    return [h("h2.headline", "No claim about sizes was found"), h("p", prose(advice))];
  }
  const pasted = (found) => {
    if (found.verdict !== "always") text.markLine(found.line);
    const ranges = Object.entries(found.symbols ?? {}).map(([name, known]) => {
      const range = `${name}=${known.min ?? ""}..${known.max ?? ""}`;
      const source = known.source && [code(known.source), "; "];
      return h("div", code(range), " ", h("small", "(", source, known.reason, ")"));
    });
    const taken = [...new Set([...(found.assume ?? []), ...found.given])];
    return item(
      badge(found.verdict),
      [code(found.claim ?? found.pasted), " ", lineButton(text, { line: found.line })],
      facts({
        ...evidence(found),
        Given: [...ranges, ...taken.map((fact) => h("div", code(fact)))],
        Advice: found.advice?.map((advice) => h("div", advice)),
      }),
    );
  };
  const holding = claims.filter((found) => found.verdict === "always").length;
  return [
    h("h2.headline", `${count(claims.length, "claim")} found, ${holding} proved`),
    !complete && h("p", "The text has more claims, which were not read."),
    h("ul.findings", claims.map(pasted)),
    fix.length && listing("Every guard is proved to hold with", fix.join("\n"), true),
  ];
}

/** List faults first. A loop that need not be parallel is no fault if it is not. */
function findingList(findings, source, common = []) {
  const rank = (f) => WORST_FIRST.indexOf(f.required ? f.verdict : "proved");
  const one = (alike) => {
    const { verdict, required, message, reason, repair, promise, places = [] } = alike[0];
    const readings = alike.map((f, at) => [at ? ". " : "", reading(f.check, f, f.subject)]);
    const faulty = required && verdict !== "proved";
    if (faulty) for (const { line } of places) source.markLine(line);
    return item(
      required || verdict !== "refuted" ? badge(verdict) : badge("serial", true),
      alike.length > 1 ? [`${alike.length} checks are left open`, h("small", readings)] : readings,
      faulty && places.map((place) => excerpt(source, place)),
      facts({
        Witness: message && prose(message),
        Reason: reason && prose(reason),
        "Proved safe if": repair && code(repair),
        "A promise that proves it": promise && prose(promise),
      }),
    );
  };
  // One thing that is not modelled leaves several checks open, and is shown once.
  const groups = new Map();
  for (const f of findings.toSorted((a, b) => rank(a) - rank(b))) {
    const cause = f.verdict === "unknown" ? JSON.stringify([f.reason, f.places, f.required]) : f;
    groups.set(cause, [...(groups.get(cause) ?? []), f]);
  }
  const given = [...new Set([...common, ...findings.flatMap((finding) => finding.given ?? [])])];
  return [
    h("ul.findings", [...groups.values()].map(one)),
    facts({ Given: given.map((fact) => h("div", prose(fact))) }),
  ];
}

function dependenceList({ name, dependences }, source) {
  const one = (found) => {
    const title = [
      code(found.buffer),
      found.sink_buffer ? [" and ", code(found.sink_buffer)] : "",
      ", from ",
      lineButton(source, { line: found.source_line }),
      " to ",
      lineButton(source, { line: found.sink_line }),
      found.loop ? [", carried by ", code(found.loop)] : "",
    ];
    const rows = {
      Witness: found.message && prose(found.message),
      "Proved absent if": found.repair && code(found.repair),
    };
    return item(badge(found.kind, true), title, facts(rows));
  };
  if (!dependences?.length) return null;
  return [h("h3", "Dependences of ", code(name)), h("ul.findings", dependences.map(one))];
}

function joined(conditions) {
  return conditions.map((condition, at) => [at ? " and " : "", code(condition)]);
}

/** End a headline with the facts that the user did not state. */
function provided(given = []) {
  return given.map((fact, at) => [at ? " and " : ", given ", code(fact)]);
}

function excerpt(field, place) {
  const characters = [...(field.lines[place.line - 1] ?? "")];
  const before = characters.slice(0, place.column - 1).join("").trimStart();
  const after = characters.slice(place.column - 1).join("");
  const [shown, rest] = [before.slice(-EXCERPT_LENGTH), after.slice(0, EXCERPT_LENGTH)];
  const caret = `${shown.replace(/[^\t]/gu, " ")}^`;
  return h("div.place", lineButton(field, place), h("pre.excerpt", `${shown}${rest}\n${caret}`));
}

function lineButton(field, place) {
  return h("button.link", { onclick: () => field.goTo(place) }, `line ${place.line}`);
}

function evidence({ verdict, condition, true_at, false_at, reason }) {
  return {
    "Exactly when": condition && verdict !== "always" && verdict !== "never" && code(condition),
    "True at": point(true_at),
    "False at": point(false_at),
    Reason: reason && prose(reason),
  };
}

function collision({ counterexample, reason, repair }, ...names) {
  const [first, second] = (counterexample?.indices ?? []).map((index, at) =>
    code(`${names[at]}[${index.join(", ")}]`),
  );
  return {
    Witness: point(counterexample?.at),
    "Same address": first && [first, " and ", second],
    Reason: reason && prose(reason),
    "Proved safe if": repair && code(repair),
  };
}

function point(values) {
  const pairs = Object.entries(values ?? {}).map(([name, value]) => `${name}=${value}`);
  return pairs.length && code(pairs.join(" "));
}

/** Show it as an image, in which nothing can run. */
function picture(svg, caption) {
  if (!svg) return null;
  const src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  const alt = new DOMParser().parseFromString(svg, "image/svg+xml").title;
  const onload = ({ target }) => (target.style.minWidth = `${LEAST_SCALE * target.naturalWidth}px`);
  return h(
    "figure",
    h("div.frame", { tabIndex: 0 }, h("img", { src, alt, onload })),
    h("figcaption", caption, h("a", { href: src, download: "symshape.svg" }, "Save as SVG")),
  );
}

/** Rows with nothing to say are left out. */
function facts(rows) {
  const filled = Object.entries(rows).filter(([, value]) => value && value.length !== 0);
  return filled.length && h("dl", filled.map(([name, value]) => [h("dt", name), h("dd", value)]));
}

function reading(check, { verdict }, subject) {
  const readings = READINGS[check] ?? [check, check, check];
  const sentence = readings[["proved", "refuted", "unknown"].indexOf(verdict)];
  const [before, after] = sentence.split("$");
  return after === undefined ? before : [before, subject, after];
}

const badge = (word, quiet = false) => h(`span.badge.${quiet ? "plain" : TONES[word]}`, word);
const headline = (verdict, ...words) => h("h2.headline", badge(verdict), " ", h("span", words));
const item = (mark, title, ...details) => h("li.item", mark, " ", h("div.title", title), details);
const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
