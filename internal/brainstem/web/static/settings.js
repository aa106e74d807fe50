// The settings view: the model's account, voice, and help.
import { ask, failures, send, state } from "./api.js";
import { button, copyButton, download, fill, h, onChange, toast } from "./dom.js";
import { signInWays } from "./signin.js";
import { history } from "./transcript.js";
import { voiceCard } from "./voice.js";

function account({ provider, status, endpoint }) {
  const signedIn = status === "ok";
  if (provider === "custom") return h("p", {}, `Your own server at ${endpoint}, from CYBERBRAIN_MODEL_URL.`);
  return [h("p", {}, signedIn ? "GitHub Copilot, signed in." : "Not signed in."),
    h("details", { open: !signedIn }, h("summary", {}, "Ways to sign in"), h("div.stack", {}, signInWays()))];
}

function helpCard() {
  const description = h("textarea", { rows: 3 });
  const draft = h("div.stack");
  const write = (withChat) => async () => {
    const { title, body, issue_url } = await ask("POST /diagnostics/report", { description: description.value, client_events: failures.slice(-10), transcript: withChat ? history() : [] });
    fill(draft, h("p.faint", {}, "Nothing has been filed. Read this first: scrubbing can miss things."), h("h3", {}, title), h("pre.code", { tabIndex: 0 }, body),
      h("div.row", {}, issue_url && h("a.button", { href: issue_url, target: "_blank", rel: "noopener noreferrer" }, "Open as a new issue"), copyButton(() => `${title}\n\n${body}`)));
  };
  return h("div.card.stack", {}, h("h2", {}, "Help"), h("label", {}, "What went wrong?", description),
    h("div.row", {}, button("Draft a report", write(false)), button("Draft with a summary of this chat", write(true))), draft,
    h("div.row", {}, h("span.faint.grow", {}, `cyberbrain ${state.health.version}`),
      button("Download diagnostics", async () => download("book.json", await (await send("GET /diagnostics/book.json")).blob()), "quiet"),
      button("Clear diagnostics", async () => toast((await ask("POST /diagnostics/clear")).message), "quiet")));
}

export function settingsView() {
  const model = h("div.card.stack");
  const draw = onChange((health) => {
    // Switching accounts signs out first, and its code must stay on show.
    if (health.status === "ok" || !model.querySelector("a")) fill(model, h("h2", {}, "Model"), account(health));
  });
  return {
    node: h("section", {}, h("div.column.stack", {}, model, voiceCard(), helpCard())),
    refresh: () => draw({ provider: state.health.provider, status: state.health.status, endpoint: state.health.endpoint }),
  };
}
