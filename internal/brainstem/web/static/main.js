// Starts the page: keys, theme, which view shows, and keeping it fresh.
import { agentsView } from "./agents.js";
import { ask, keys, state } from "./api.js";
import { chatView } from "./chat.js";
import { attempt, button, fill, h, onChange } from "./dom.js";
import { governanceView, keyForm } from "./governance.js";
import { settingsView } from "./settings.js";
import { checkAgain } from "./signin.js";
import { loadVoice } from "./voice.js";

const makers = { chat: chatView, agents: agentsView, governance: governanceView, settings: settingsView };
const views = {};
const main = document.querySelector("main");
const byId = (id) => document.getElementById(id);
let current;
let checkedAt = 0;

function setUpTheme() {
  const root = document.documentElement;
  const isDark = () => (root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")) === "dark";
  const apply = (theme) => {
    if (theme) root.dataset.theme = theme;
    byId("theme").textContent = isDark() ? "Light" : "Dark";
    byId("theme").ariaLabel = `Use the ${isDark() ? "light" : "dark"} theme`;
  };
  byId("theme").onclick = () => {
    apply(isDark() ? "light" : "dark");
    localStorage.setItem("theme", root.dataset.theme);
  };
  apply(localStorage.getItem("theme"));
}

/** Takes the approver key out of the address, so that it is not bookmarked or shared. */
function takeKey() {
  const key = new URLSearchParams(location.hash.slice(1)).get("approver");
  if (!key) return;
  keys.set("approver", key);
  history.replaceState(null, "", "#chat");
  checkedAt = 0;
}

const drawBanner = onChange(([problem, noAccess]) => fill(byId("banner"), problem ||
  (noAccess && [`${noAccess} has no access to Copilot.`, button("Check again", checkAgain), h("a", { href: "#settings" }, "Other ways to get a model")])));

const secretCard = h("section", {}, h("div.column", {}, h("div.card.stack", {}, h("h2", {}, "This needs the LAN secret"),
  h("p", {}, "It is in .brainstem_secret, in the home folder of the server."), keyForm("secret", "LAN secret"))));

async function checkState() {
  const first = !state.session.trusted;
  state.session = await ask("GET /session");
  if (!state.session.trusted) return;
  if (!state.session.approver) keys.set("approver", "");
  state.health = await ask("GET /health");
  checkedAt = Date.now();
  if (first) await attempt(loadVoice);
}

function show(name) {
  if (!views[name]) main.append((views[name] = makers[name]()).node);
  if (current === name) return;
  current = name;
  for (const [other, view] of Object.entries(views)) view.node.hidden = other !== name;
  for (const link of document.querySelectorAll("header nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  views[name].enter?.();
}

async function countWaiting() {
  const count = state.session.approver ? (await ask("GET /approvals")).length : 0;
  Object.assign(byId("waiting"), { hidden: !count, textContent: count });
  document.title = count ? `(${count}) cyberbrain` : "cyberbrain";
}

async function refresh() {
  try {
    takeKey();
    if (Date.now() - checkedAt > 5000) await checkState();
    if (!state.session.trusted) {
      if (!secretCard.isConnected) main.prepend(secretCard);
      return;
    }
    secretCard.remove();
    const [name, detail] = location.hash.slice(1).split("/");
    show(Object.hasOwn(makers, name) ? name : "chat");
    await Promise.all([views[current].refresh(detail), countWaiting()]);
    drawBanner([null, state.health.copilot_username]);
  } catch (error) {
    checkedAt = 0;
    drawBanner([error.message]);
  }
}

async function keepFresh() {
  await refresh();
  setTimeout(keepFresh, document.hidden ? 5000 : 1000);
}

setUpTheme();
addEventListener("hashchange", refresh);
addEventListener("statechanged", () => {
  checkedAt = 0;
  refresh();
});
// A file dropped beside the target must not replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
keepFresh();
