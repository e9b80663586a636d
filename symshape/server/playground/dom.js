// Elements are built from nodes and strings, never from markup, so users' text stays text.

const COPIED_MS = 1500;

/** `h("p.note", {id: "x"}, "text", node)`. Properties are optional; empty children are dropped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

export const code = (text) => h("code", String(text));

/** Show a message, with what it has in backticks as code. */
export function prose(message) {
  return message.split(/`([^`]*)`/).map((part, at) => (at % 2 ? code(part) : part));
}

export function button(label, onclick) {
  return h("button", { type: "button", onclick }, label);
}

/** Browsers lend the clipboard only to pages on HTTPS or loopback; elsewhere there is no button. */
export function copyButton(label, text) {
  const element = button(label, async () => {
    const copied = navigator.clipboard.writeText(text());
    element.textContent = await copied.then(() => "Copied", () => "Not copied");
    setTimeout(() => (element.textContent = label), COPIED_MS);
  });
  element.hidden = !navigator.clipboard;
  return element;
}

/** Show text to take away, folded under its title. */
export function listing(title, text, open = false) {
  const body = h("div.listing", copyButton("Copy", () => text), h("pre", { tabIndex: 0 }, text));
  return h("details", { open }, h("summary", title), body);
}
