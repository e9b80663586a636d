// The form's controls. A field's `name` is the key of the query that it fills, so the places of an
// error find their fields.

import { h, prose } from "./dom.js";

const PLAIN = { spellcheck: false, autocapitalize: "off", autocomplete: "off" };

// A field of one line is a textarea, so that it can wrap. As in an input, Tab selects its text.
let isTabbing = false;
for (const type of ["keydown", "keyup", "pointerdown"]) {
  addEventListener(type, ({ key }) => (isTabbing = type === "keydown" && key === "Tab"));
}

export class Field {
  #backdrop = h("div.backdrop", { ariaHidden: "true" });
  #kind;
  #label;

  /** `kind` is `line`, `list` (an item on each line), `code` or `log`. A long line wraps. */
  constructor({ name, label, help = "", placeholder = "", kind = "line", width = "full" }, value) {
    const id = `field-${name}`;
    [this.name, this.#kind, this.#label] = [name, kind, label];
    this.control = h("textarea", { id, name, value, placeholder, ...PLAIN });
    this.control.setAttribute("aria-describedby", `${id}-help`);
    this.control.addEventListener("input", () => this.#copy());
    if (kind === "code") this.control.addEventListener("keydown", keepIndentation);
    if (kind === "line") {
      Object.assign(this.control, { ariaMultiLine: "false", enterKeyHint: "go" });
      this.control.addEventListener("beforeinput", submitOnEnter);
      this.control.addEventListener("focus", () => isTabbing && this.control.select());
    }
    this.#copy();
    this.element = h(
      `div.field.${width}`,
      h("label", { htmlFor: id }, label),
      h("small", { id: `${id}-help` }, prose(help)),
      h(`div.editor.${kind}`, h("div.sheet", this.#backdrop, this.control)),
    );
  }

  get lines() {
    return this.control.value.split("\n");
  }

  /** Replace the text, as if it were typed. */
  write(text) {
    this.control.value = text;
    this.control.dispatchEvent(new Event("input", { bubbles: true }));
  }

  /** Find the line of a list's item, from the rest of its path: `[2]`, or an argument's `.name`. */
  lineOf(path) {
    if (this.#kind !== "list") return undefined;
    const [, index, name] = path.match(/^(?:\[(\d+)\]|\.([^.[]+))/) ?? [];
    const filled = this.lines.flatMap((text, at) => (text.trim() ? [at + 1] : []));
    return filled[index] ?? filled.find((at) => this.lines[at - 1].split("=")[0].trim() === name);
  }

  markInvalid(line) {
    this.control.setAttribute("aria-invalid", "true");
    this.markLine(line);
  }

  markLine(number) {
    this.#backdrop.children[number - 1]?.classList.add("marked");
  }

  unmark() {
    this.control.removeAttribute("aria-invalid");
    for (const line of this.element.querySelectorAll(".marked")) line.classList.remove("marked");
  }

  /** Make a button that names the place, and puts the cursor there. */
  link({ line, column } = {}) {
    const onclick = () => this.goTo({ line, column });
    return h("button.link", { onclick }, line ? `${this.#label}, line ${line}` : this.#label);
  }

  goTo({ line = 1, column = 1 }) {
    const before = this.lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    const at = before + [...(this.lines[line - 1] ?? "")].slice(0, column - 1).join("").length;
    this.control.setSelectionRange(at, at);
    this.control.focus({ preventScroll: true });
    this.#backdrop.children[line - 1]?.scrollIntoView({ block: "center", inline: "start" });
  }

  /** An invisible copy of the text lies behind it, and gives it its size, numbers and marks. */
  #copy() {
    const rows = new DocumentFragment();
    for (const line of this.lines) rows.append(h("div", line || " "));
    this.#backdrop.replaceChildren(rows);
  }
}

/** Phones' keyboards do not all report their keys, but they do report what would be inserted. */
function submitOnEnter(event) {
  if (event.inputType !== "insertLineBreak") return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

/** Tab is left alone, so that the keyboard can always leave the field. */
function keepIndentation(event) {
  if (event.key !== "Enter" || event.ctrlKey || event.metaKey || event.isComposing) return;
  const { value, selectionStart } = event.target;
  const line = value.slice(0, selectionStart).split("\n").at(-1);
  const indentation = line.match(/^\s*/)[0] + (line.trimEnd().endsWith(":") ? "    " : "");
  // Unlike setRangeText, this can be undone.
  if (document.execCommand("insertText", false, `\n${indentation}`)) event.preventDefault();
}
