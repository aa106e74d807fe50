// The one place where text becomes markup: the server renders it, and escapes all HTML in it.
import { ask } from "./api.js";

const policy = globalThis.trustedTypes?.createPolicy("markdown", { createHTML: (html) => html });
const wanted = new Map();
let running;

async function drain() {
  await null; // let the other messages of an import join this request
  while (wanted.size) {
    const batch = [...wanted].slice(0, 200);
    for (const [node] of batch) wanted.delete(node);
    const { html } = await ask("POST /render", { texts: batch.map(([, text]) => text) }).catch(() => ({}));
    batch.forEach(([node, text], i) => {
      if (html) node.innerHTML = policy?.createHTML(html[i]) ?? html[i];
      else node.textContent = text;
    });
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
  running = null;
}

/** Shows text as Markdown in node. Calls that come quickly share one request. */
export function render(node, text) {
  wanted.set(node, text);
  running ??= drain();
}
