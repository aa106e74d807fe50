// Builds the page from nodes. A string is always text; only markdown.js sets markup.

/** Makes an element from "tag.class.class", properties, and children. Empty children are left out. */
export function h(spec, properties = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(properties)) node[name] = value;
  return fill(node, ...children);
}

export function fill(node, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child) fragment.append(child);
  node.replaceChildren(fragment);
  return node;
}

/** Spells out the characters that could hide or reorder text that someone must judge. */
export function visible(text) {
  return String(text ?? "").split(/((?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\u115f\u1160\u3164\uffa0])/u)
    .map((part, i) => (i % 2 ? h("mark", {}, `\\u${part.codePointAt(0).toString(16).padStart(4, "0")}`) : part));
}

export function toast(message, tone = "good") {
  const note = h(`div.card.${tone}`, {}, message);
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), tone === "bad" ? 9000 : 4000);
}

/** Runs work, and shows its failure instead of throwing it. */
export async function attempt(work) {
  try {
    return await work();
  } catch (error) {
    toast(error.message, "bad");
  }
}

/** A button that ignores presses while its action runs. It stays focusable meanwhile. */
export function button(label, action, classes = "") {
  const node = h(`button.${classes}`, { type: "button" }, label);
  node.onclick = async () => {
    if (node.ariaBusy) return;
    node.ariaBusy = "true";
    await attempt(action);
    node.ariaBusy = null;
  };
  return node;
}

export function form(submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(submit);
  };
  return h("form.row", { onsubmit }, ...children);
}

export function filePicker(label, accept, take, classes = "") {
  const input = h("input", { type: "file", accept, hidden: true });
  input.onchange = async () => {
    const [file] = input.files;
    if (file) await attempt(() => take(file));
    input.value = "";
  };
  return [button(label, () => input.click(), classes), input];
}

export const select = (ariaLabel, options, properties = {}) =>
  h("select", { ariaLabel, ...properties }, Object.entries(options).map(([value, label]) => h("option", { value }, label)));

const tones = {
  good: ["approved", "granted", "allowed", "completed", "succeeded", "ready", "added", "installed"],
  wait: ["waiting", "asks", "blocked", "changed"],
  busy: ["running", "dispatched", "installing"],
  bad: ["denied", "refused", "failed", "timed out", "interrupted", "quarantined", "invalid", "deleted", "taken back"],
};
export const toneOf = (status) => Object.keys(tones).find((tone) => tones[tone].includes(status)) ?? "";
export const tag = (status) => h(`span.tag.${toneOf(status)}`, {}, status);
export const empty = (...children) => h("p.empty", {}, ...children);
export const clock = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
export const short = (id) => id.slice(0, 8);

export function copyButton(text) {
  return navigator.clipboard && button("Copy", async () => {
    await navigator.clipboard.writeText(text());
    toast("Copied.");
  }, "quiet");
}

export const command = (text) => h("div.command", {}, h("pre", {}, text), copyButton(() => text));

export function download(name, blob) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function confirmed(question, detail, verb) {
  const dialog = h("dialog.card", { ariaLabel: question });
  const close = (answer) => () => dialog.close(answer);
  fill(dialog, h("div.stack", {}, h("h2", {}, question), h("p", {}, detail),
    h("div.row", {}, button("Cancel", close("")), button(verb, close("yes"), "primary"))));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

/** Returns a function that calls draw only with data that differs from the last, so that focus and selection last. */
export function onChange(draw) {
  let last;
  return (data) => {
    const now = JSON.stringify(data);
    if (now !== last) draw(data);
    last = now;
  };
}
