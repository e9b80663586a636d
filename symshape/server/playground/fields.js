// The form's controls. A field's `name` is the key of the query that it fills, so an error that
// starts with that key finds its field.

import { h, prose } from "./dom.js";

const PLAIN = { spellcheck: false, autocapitalize: "off", autocomplete: "off" };

export class Field {
  #backdrop;

  /** `kind` is `line`, `list` (an item on each line), `code` or `log`. */
  constructor({ name, label, help = "", placeholder = "", kind = "line", narrow = false }, value) {
    const id = `field-${name}`;
    this.name = name;
    const tag = kind === "line" ? "input" : "textarea";
    this.control = h(tag, { id, name, value, placeholder, ...PLAIN });
    this.control.setAttribute("aria-describedby", `${id}-help`);
    this.element = h(
      narrow ? "div.field.narrow" : "div.field",
      h("label", { htmlFor: id }, label),
      h("small", { id: `${id}-help` }, prose(help)),
      kind === "line" ? this.control : this.#editor(kind),
    );
  }

  get lines() {
    return this.control.value.split("\n");
  }

  /** Mark the line from what follows the key in an error: `:3:12`, a list's `[2]`, or an argument's `.name`. */
  markPlace(place) {
    const [, line, index, name] = place.match(/^(?::(\d+)|\[(\d+)\]|\.([^\s.:]+))/) ?? [];
    const filled = this.lines.flatMap((text, at) => (text.trim() ? [at + 1] : []));
    const named = this.lines.findIndex((text) => text.split("=")[0].trim() === name) + 1;
    this.control.setAttribute("aria-invalid", "true");
    this.markLine(line ?? filled[index] ?? named);
  }

  markLine(number) {
    this.#backdrop?.children[number - 1]?.classList.add("marked");
  }

  unmark() {
    this.control.removeAttribute("aria-invalid");
    for (const line of this.element.querySelectorAll(".marked")) line.classList.remove("marked");
  }

  goTo({ line, column = 1 }) {
    const before = this.lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    const at = before + [...(this.lines[line - 1] ?? "")].slice(0, column - 1).join("").length;
    this.control.setSelectionRange(at, at);
    this.control.focus({ preventScroll: true });
    this.#backdrop.children[line - 1]?.scrollIntoView({ block: "center", inline: "start" });
  }

  /** An invisible copy of the text lies behind it, and gives it its size, numbers and marks. */
  #editor(kind) {
    this.#backdrop = h("div.backdrop", { ariaHidden: "true" });
    const copy = () => {
      const rows = new DocumentFragment();
      for (const line of this.lines) rows.append(h("div", line || " "));
      this.#backdrop.replaceChildren(rows);
    };
    copy();
    this.control.addEventListener("input", copy);
    if (kind === "code") this.control.addEventListener("keydown", keepIndentation);
    return h(`div.editor.${kind}`, h("div.sheet", this.#backdrop, this.control));
  }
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
