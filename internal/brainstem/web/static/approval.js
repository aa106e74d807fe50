// The card of one request.
import { ask, state, terminalCommand } from "./api.js";
import { button, command, fill, h, select, short, tag, toneOf, visible } from "./dom.js";

// What a person needs first. The rest is one click away, and nothing is cut.
const secondary = ["Action", "Identity", "Agent", "Limits", "Interpreter", "Link"];
const lengths = { "1h": "1 hour", "1d": "1 day", "30d": "30 days", forever: "always" };

const factList = (facts) => h("dl.facts", {}, facts.map((f) => [h("dt", {}, f.label), h("dd", {}, visible(f.value))]));

function longFact({ label, value }, open) {
  const lines = value.trimEnd().split("\n").length;
  return h("details", { open }, h("summary", {}, visible(label), ` (${lines} ${lines === 1 ? "line" : "lines"})`),
    h("pre.code", { tabIndex: 0 }, visible(value)));
}

/** All of a request. An agent's source starts folded, since its arguments are what is new. */
export function requestDetails(request) {
  const isSource = (fact) => request.request.agent && /^(Code|Imported file)/.test(fact.label);
  const brief = request.facts.filter((f) => !f.long);
  return [
    request.note && h("p.faint", {}, "Note: ", visible(request.note)),
    factList(brief.filter((f) => !secondary.includes(f.label))),
    request.facts.filter((f) => f.long).map((f) => longFact(f, !isSource(f))),
    h("details", {}, h("summary", {}, "Limits and digest"),
      factList([...brief.filter((f) => secondary.includes(f.label)), { label: "Digest", value: request.digest }]),
      h("p.faint", {}, "The digest covers all of this, but not the other files in a workspace or in storage.")),
  ];
}

export function sourceOf({ origin = "", step }) {
  return [origin.replace(/^roadmap:/, ""), step].filter(Boolean).join(" / ");
}

function choices(request, settle) {
  const decide = (verb, body) => async () => settle((await ask(`POST /approvals/${request.id}/${verb}`, body())).status);
  const length = select("How long to allow it", lengths);
  const grantable = !["write_file", "delete_file"].includes(request.action) || request.origin !== "brainstem";
  return h("div.row", {},
    button("Allow once", decide("approve", () => ({})), "primary"),
    button("Deny", decide("deny", () => ({})), "danger"),
    grantable && !request.request.agent?.install &&
      h("span.row", {}, button("Allow this version", decide("approve", () => ({ for: length.value }))), length));
}

/** Returns a card for a pending request, with settle(status) to close it. */
export function approvalCard(id, title) {
  const status = h("span", {}, tag("waiting"));
  const details = h("div.stack");
  const controls = h("div.stack");
  const card = h("div.card.stack.approval.wait", { role: "group", tabIndex: -1, ariaLabel: `Request ${short(id)}` },
    h("div.row", {}, h("h3.grow", {}, visible(title)), status), details, controls);
  let settled = false;
  // A button that is disabled would drop the focus, and Escape with it.
  controls.addEventListener("click", (event) => event.target.matches("button") && card.focus({ preventScroll: true }), true);
  card.settle = (decision) => {
    settled = true;
    card.className = `card stack approval ${toneOf(decision)}`;
    fill(status, tag(decision));
    // The buttons stay in place, so that a second click cannot land on another request's.
    for (const control of controls.querySelectorAll("button, select")) control.disabled = true;
    if (!state.session.approver) fill(controls);
  };
  card.fold = () => {
    fill(controls);
    if (details.childElementCount) fill(details, h("details", {}, h("summary", {}, "Request"), h("div.stack", {}, [...details.children])));
  };
  if (!state.session.approver) {
    fill(controls, h("p.faint", {}, "This page has no approver key. Read it and decide in a terminal:"),
      command(terminalCommand(`approvals show ${short(id)}`)), command(terminalCommand(`approvals approve ${short(id)}`)));
    return card;
  }
  ask(`GET /approvals/${id}`).then((request) => {
    fill(details, requestDetails(request));
    if (!settled) fill(controls, choices(request, card.settle));
  }, (error) => fill(details, h("p.problem", {}, error.message)));
  return card;
}
