// The page: its form, its address, and the answer beside them. Read `modes.js` next.
//
// The question lives in the address's fragment, which browsers send to no server.

import { failure } from "./answers.js";
import { button, copyButton, h, listing } from "./dom.js";
import { EXAMPLES } from "./examples.js";
import { Field } from "./fields.js";
import { MODES } from "./modes.js";
import { ask, fromJson, queryUrl, toJson } from "./service.js";

const TYPING_PAUSE_MS = 400; // browsers limit how often the address may change

const $ = (id) => document.getElementById(id);
const drafts = new Map(); // what was last typed in each mode

let mode;
let fields = {};
let asking = new AbortController();
let pause;

function values() {
  return Object.fromEntries(Object.values(fields).map((f) => [f.name, f.control.value]));
}

function link() {
  const typed = Object.entries(values()).filter(([, value]) => value);
  return new URL(`#${new URLSearchParams([["mode", mode], ...typed])}`, location).href;
}

function saveLink() {
  clearTimeout(pause);
  history.replaceState(null, "", link());
}

function show(name, given) {
  if (mode) drafts.set(mode, values());
  mode = name;
  given ??= drafts.get(name) ?? Object.values(EXAMPLES[name])[0];
  fields = Object.fromEntries(
    MODES[name].fields.map((field) => [field.name, new Field(field, given[field.name] ?? "")]),
  );
  $("fields").replaceChildren(...Object.values(fields).map((field) => field.element));
  markExample();
  $("answer").replaceChildren();
}

function showMode(name, given) {
  const examples = Object.entries(EXAMPLES[name]).map(([title, example]) =>
    button(title, () => visit(() => show(name, example))),
  );
  $(`mode-${name}`).checked = true;
  $("purpose").textContent = MODES[name].purpose;
  $("examples").replaceChildren(h("small", "Examples"), ...examples);
  show(name, given);
}

/** Make the change a new entry of the history, so that Back restores what was typed. */
function visit(change) {
  saveLink();
  change();
  if (link() !== location.href) history.pushState(null, "", link());
  run();
}

function openLink() {
  const { mode: name, ...given } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  clearTimeout(pause);
  if (Object.hasOwn(MODES, name)) showMode(name, Object.keys(given).length ? given : undefined);
  else showMode(Object.keys(MODES)[0]);
  run();
}

/** Mark the example that the form holds, if it holds one. */
function markExample() {
  const typed = Object.entries(values());
  for (const choice of $("examples").querySelectorAll("button")) {
    const example = EXAMPLES[mode][choice.textContent];
    choice.ariaCurrent = typed.every(([name, value]) => value === (example[name] ?? ""));
  }
}

function setState(state, status) {
  $("result").dataset.state = state;
  $("status").textContent = status;
}

/** Whatever is on its way would answer a question that is no longer there. */
function dropQuestion() {
  asking.abort();
  asking = new AbortController();
  for (const field of Object.values(fields)) field.unmark();
}

async function run() {
  dropQuestion();
  const { signal } = asking;
  setState("working", "Working…");
  const form = { ...MODES[mode].query, ...values() };
  // The query comes back as JSON text, unless the form was refused or could not be read.
  const { query, ...answer } = await ask(form, $("token").value.trim(), signal);
  if (signal.aborted) return;
  const { show: describe } = MODES[mode];
  const asked = query && fromJson(query);
  const nodes = answer.error ? failure(answer.error, fields) : describe(answer, asked, fields);
  $("answer").replaceChildren(h("div", nodes), query ? overHttp(query, answer) : "");
  setState("answered", nodes[0].textContent);
  if (answer.error?.kind === "unauthorized") {
    $("token-field").hidden = false;
    $("token").focus();
  }
}

function overHttp(query, answer) {
  const quoted = (text) => `'${text.replaceAll("'", String.raw`'\''`)}'`;
  const token = $("token").value ? ' -H "Authorization: Bearer $SYMSHAPE_TOKEN"' : "";
  const command = `curl ${quoted(queryUrl)}${token} -d ${quoted(query)}`;
  return h(
    "div.raw",
    listing("The query, for curl", command),
    listing("The answer, as JSON", toJson(answer)),
  );
}

function edited({ target }) {
  if (target === $("token")) {
    sessionStorage.setItem("token", target.value);
    return;
  }
  dropQuestion();
  markExample();
  setState("stale", "The question has changed. Run it again.");
  clearTimeout(pause);
  pause = setTimeout(saveLink, TYPING_PAUSE_MS);
}

async function submitted(event) {
  event.preventDefault();
  saveLink();
  await run();
  const belowTheForm = $("result").offsetLeft === $("question").offsetLeft;
  if (belowTheForm && $("token") !== document.activeElement) $("result").scrollIntoView();
}

for (const [name, { title }] of Object.entries(MODES)) {
  const onchange = () => visit(() => showMode(name));
  const choice = h("input", { type: "radio", name: "mode", id: `mode-${name}`, onchange });
  $("modes").append(h("label", choice, title));
}
$("share").append(copyButton("Copy link", link));
$("token").value = sessionStorage.getItem("token") ?? "";
$("question").addEventListener("input", edited);
$("question").addEventListener("submit", submitted);
addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submitted(event);
});
addEventListener("hashchange", openLink);
openLink();
