// The ways to get a model.
import { ask, state, stateChanged } from "./api.js";
import { button, command, fill, form, h, toast } from "./dom.js";

/** Shows a device code in node, until it has been used or has expired. */
export async function signInWithCode(node, route) {
  const { user_code, verification_uri } = await ask(route);
  const link = /^https?:/.test(verification_uri) ? h("a", { href: verification_uri, target: "_blank", rel: "noopener noreferrer" }, verification_uri) : verification_uri;
  fill(node, h("p", {}, "Open ", link, " and enter this code:"), command(user_code), h("p.faint", {}, "Waiting for GitHub…"));
  let answer = { status: "pending" };
  while (answer.status === "pending" && node.isConnected) {
    await new Promise((resolve) => setTimeout(resolve, 1000));
    answer = await ask("POST /login/poll");
  }
  fill(node, answer.error && h("p.problem", {}, answer.error));
  stateChanged();
}

export async function checkAgain() {
  const answer = await ask("POST /login/retry");
  stateChanged();
  if (answer.status === "no_copilot_access") throw new Error(`${answer.username} still has no access to Copilot.`);
  if (answer.error) throw new Error(answer.error);
}

const way = (title, ...children) => h("div.stack", {}, h("h3", {}, title), ...children);

export function signInWays() {
  const code = h("div.stack");
  const token = h("input.grow", { type: "password", autocomplete: "off", required: true, ariaLabel: "GitHub token", placeholder: "gho_… or github_pat_…" });
  const saveToken = async () => {
    toast((await ask("POST /login/token", { token: token.value })).message);
    token.value = "";
    stateChanged();
  };
  const signedIn = state.health.status === "ok";
  return [
    state.health.device_login && way("With a code", h("div.row", {},
      button(signedIn ? "Switch account" : "Sign in with GitHub", () => signInWithCode(code, signedIn ? "POST /login/switch" : "POST /login"), "primary")), code),
    way("With the GitHub CLI", command("gh auth login"), h("div.row", {}, button("Check again", checkAgain))),
    way("With a GitHub token", form(saveToken, token, h("button", {}, "Save token"))),
    way("With your own model", h("p.faint", {}, "Restart the server with any OpenAI-compatible URL. It needs no GitHub account."),
      command("CYBERBRAIN_MODEL_URL=http://localhost:11434/v1 cyberbrain serve")),
    !state.health.device_login && h("p.faint", {}, "To sign in with a code, set CYBERBRAIN_GITHUB_CLIENT_ID to the id of a GitHub app of your own."),
  ];
}

export function signInCard() {
  return h("div.card.stack", {}, h("h2", {}, "Connect a model"),
    state.health.auth_error && h("p.problem", {}, "GitHub rejected the token. Sign in again."), signInWays());
}
