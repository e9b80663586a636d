// The kinds of question: each one's fields, the rest of its query, and how its answer is shown.
// The service reads the fields' text, in `notation/form.py`.

import * as answers from "./answers.js";

const SYMBOLS = {
  name: "symbols",
  label: "Symbols",
  help: "`n` is at least 0; `m,n=1..` at least 1; `k=1..64`; `x=..` any integer",
};
const ASSUME = { name: "assume", label: "Assume", kind: "list", help: "a condition on each line" };

const PARTS = ["sizes", "strides", "offset"];
const HELP = { sizes: "`()` is a scalar", strides: "in elements" };

const viewFields = (prefix, labels) =>
  PARTS.map((part, at) => ({
    name: prefix + part,
    label: labels[at],
    help: HELP[part],
    placeholder: part === "offset" ? "0" : "",
    width: part === "offset" ? "short" : "half",
  }));

export const MODES = {
  claim: {
    title: "Claim",
    purpose: "Does it hold at every size?",
    fields: [
      { name: "claim", label: "Claim", help: "in Python: `+ - * // % min max and or not`" },
      SYMBOLS,
      ASSUME,
    ],
    query: { op: "prove", explain: true },
    show: answers.claim,
  },
  simplify: {
    title: "Simplify",
    purpose: "What is it equal to, and within which bounds?",
    fields: [{ name: "expr", label: "Expression" }, SYMBOLS, ASSUME],
    query: { op: "simplify" },
    show: answers.simplified,
  },
  layout: {
    title: "Layout",
    purpose: "What is the view's layout, and can it overlap itself?",
    fields: [...viewFields("", ["Sizes", "Strides", "Offset"]), SYMBOLS, ASSUME],
    query: { op: "layout", picture: true, repair: true },
    hasMemoryMap: true,
    show: answers.layout,
  },
  views: {
    title: "Two views",
    purpose: "Can two views of one storage share an element?",
    fields: [
      ...viewFields("a.", ["Sizes of a", "Strides of a", "Offset of a"]),
      ...viewFields("b.", ["Sizes of b", "Strides of b", "Offset of b"]),
      SYMBOLS,
      ASSUME,
    ],
    query: { op: "overlap", picture: true, repair: true },
    hasMemoryMap: true,
    show: answers.overlap,
  },
  guards: {
    title: "Guards",
    purpose: "Which guards must be checked at run time?",
    fields: [{ ...ASSUME, name: "guards", label: "Guards" }, SYMBOLS, ASSUME],
    query: { op: "guards", smtlib: true, json: true, explain: true },
    show: answers.guards,
  },
  loops: {
    title: "Loop nest",
    purpose: "Is it in bounds, and which loops are parallel?",
    fields: [
      {
        name: "source",
        label: "Kernels",
        kind: "code",
        help: "never executed; `prange` must be parallel, and `assert` states a fact",
      },
    ],
    query: { op: "check", picture: true, repair: true },
    show: answers.kernels,
  },
  triton: {
    title: "Triton",
    purpose: "Can the launch leave its bounds, race or overflow?",
    fields: [
      { name: "source", label: "Source", kind: "code", help: "never executed" },
      {
        name: "args",
        label: "Arguments",
        kind: "list",
        help: "`name = value` on each line; a pointer is `sizes : strides`, as in `M, N : N, 1`",
      },
      { name: "grid", label: "Grid", help: "sizes, or `lambda meta: (…)`", width: "half" },
      { name: "kernel", label: "Kernel", placeholder: "the last", width: "short" },
      SYMBOLS,
      ASSUME,
    ],
    query: { op: "triton", repair: true },
    show: answers.launch,
  },
  error: {
    title: "PyTorch error",
    purpose: "Is the error's claim true, and what should you write?",
    fields: [
      { name: "text", label: "Error or log", kind: "log", help: "paste all of it; JAX's too" },
      { ...SYMBOLS, help: "optional: true ranges, as in `u0=1..4096`, in place of the error's" },
      ASSUME,
    ],
    query: { op: "explain" },
    show: answers.explanation,
  },
};
