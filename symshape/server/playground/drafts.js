// What was last typed in each mode, and the token. Both are kept for this tab, across reloads.
//
// A browser may refuse storage, or run out of it. They then last as long as the page.

const VERSION = 1; // Drafts in another format are left unread.

function read(key) {
  try {
    return sessionStorage.getItem(key);
  } catch {
    return null;
  }
}

function write(key, text) {
  try {
    sessionStorage.setItem(key, text);
  } catch {
    // The text is still in the form.
  }
}

function stored() {
  try {
    const { version, modes, outdated } = JSON.parse(read("drafts"));
    return version === VERSION ? { modes: { ...modes }, outdated } : { modes: {} };
  } catch {
    return { modes: {} };
  }
}

const { modes, outdated } = stored();

/** The address lags behind the typing, so a reload may open this one, which the draft is ahead of. */
export const outdatedFragment = outdated;

export const draftOf = (mode) => modes[mode];

export function keepDraft(mode, values, outdated) {
  modes[mode] = values;
  write("drafts", JSON.stringify({ version: VERSION, modes, outdated }));
}

export const keptToken = () => read("token") ?? "";
export const keepToken = (token) => write("token", token);
