// The page: its form, its address, and the answer beside them. Read `modes.js` next.
//
// The question lives in the address's fragment, which browsers send to no server.

import { button, copyButton, h, listing } from "./dom.js";
import { draftOf, keepDraft, keepToken, keptToken, outdatedFragment } from "./drafts.js";
import { failure } from "./errors.js";
import { EXAMPLES } from "./examples.js";
import { Field } from "./fields.js";
import { fragmentOf, questionIn } from "./links.js";
import { MODES } from "./modes.js";
import { ask, fromJson, hasExactJson, queryUrl, toJson } from "./service.js";

const TYPING_PAUSE_MS = 400; // browsers limit how often the address may change
const LEAST_PICTURE_WIDTH = 200;

const $ = (id) => document.getElementById(id);

let mode;
let fields = {};
let asking = new AbortController();
let pause;

function values() {
  return Object.fromEntries(Object.values(fields).map((f) => [f.name, f.control.value]));
}

function link() {
  return new URL(fragmentOf(mode, values()), location).href;
}

function saveLink() {
  clearTimeout(pause);
  history.replaceState(null, "", link());
  keepDraft(mode, values());
}

function show(name, given) {
  mode = name;
  given ??= draftOf(name) ?? Object.values(EXAMPLES[name])[0];
  fields = Object.fromEntries(
    MODES[name].fields.map((field) => [field.name, new Field(field, given[field.name] ?? "")]),
  );
  $("fields").replaceChildren(...Object.values(fields).map((field) => field.element));
  keepDraft(mode, values());
  markExample();
  $("answer").replaceChildren();
}

function showMode(name, given) {
  const examples = Object.entries(EXAMPLES[name]).map(([title, example]) =>
    button(title, async () => (await visit(() => show(name, example))) && revealAnswer()),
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
  return run();
}

/** `isOutdated` says that the mode's draft has typing which the address never got. */
async function openLink(isOutdated) {
  const question = questionIn(location.hash);
  clearTimeout(pause);
  showMode(question.mode, isOutdated ? undefined : question.values);
  if (question.isFromTheFuture) {
    dropQuestion();
    setState("stale", "This link is from a newer playground. Check its fields before you run it.");
  } else if ((await run()) && question.values) revealAnswer();
}

/** On a narrow screen the answer is below the form. */
function revealAnswer() {
  const belowTheForm = $("result").offsetLeft === $("question").offsetLeft;
  const isAbove = $("result").getBoundingClientRect().top < 0;
  if ((belowTheForm || isAbove) && $("token") !== document.activeElement) {
    $("result").scrollIntoView();
  }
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

/** Return whether the answer was shown, and not overtaken by a later question. */
async function run() {
  dropQuestion();
  const { signal } = asking;
  setState("working", "Working…");
  const form = { ...MODES[mode].query, ...values() };
  if (MODES[mode].hasMemoryMap) {
    form.picture_width = Math.max(LEAST_PICTURE_WIDTH, $("answer").clientWidth);
  }
  // The query comes back as JSON text, unless the form was refused or could not be read.
  const { query, ...answer } = await ask(form, $("token").value.trim(), signal);
  if (signal.aborted) return false;
  const { show: describe } = MODES[mode];
  const asked = query && fromJson(query);
  const nodes = answer.error ? failure(answer.error, fields) : describe(answer, asked, fields);
  $("answer").replaceChildren(h("div", nodes), query ? overHttp(query, answer) : "");
  setState("answered", nodes[0].textContent);
  if (answer.error?.kind === "unauthorized") {
    $("token-field").hidden = false;
    $("token").focus();
  }
  return true;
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
    keepToken(target.value);
    return;
  }
  dropQuestion();
  keepDraft(mode, values(), location.hash);
  markExample();
  setState("stale", "The question has changed. Run it again.");
  clearTimeout(pause);
  pause = setTimeout(saveLink, TYPING_PAUSE_MS);
}

async function submitted(event) {
  event.preventDefault();
  saveLink();
  if (await run()) revealAnswer();
}

function start() {
  for (const [name, { title }] of Object.entries(MODES)) {
    const onchange = () => visit(() => showMode(name));
    const choice = h("input", { type: "radio", name: "mode", id: `mode-${name}`, onchange });
    $("modes").append(h("label", choice, title));
  }
  $("share").append(copyButton("Copy link", link));
  $("token").value = keptToken();
  $("question").addEventListener("input", edited);
  $("question").addEventListener("submit", submitted);
  $("to-question").addEventListener("click", () => $("modes").scrollIntoView());
  addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submitted(event);
  });
  addEventListener("hashchange", () => openLink(false));
  history.scrollRestoration = "manual"; // or the browser would scroll away from the answer
  openLink(location.hash === outdatedFragment);
}

$("too-old").hidden = hasExactJson;
document.querySelector("main").hidden = !hasExactJson;
if (hasExactJson) start();
