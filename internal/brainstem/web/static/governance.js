// The governance view, behind the approver key.
import { ask, keys, state, stateChanged, terminalCommand } from "./api.js";
import { approvalCard, sourceOf } from "./approval.js";
import { auditPanel } from "./audit.js";
import { changesPanel } from "./changes.js";
import { button, clock, command, empty, fill, form, h, onChange, short, toast, visible } from "./dom.js";
import { roadmapsPanel } from "./roadmaps.js";

function pendingPanel() {
  const cards = new Map();
  const none = empty("Nothing waits for you. Requests from the chat, run, exec and mcp appear here.");
  const node = h("div.stack", {}, none);
  return {
    node,
    async refresh() {
      const waiting = await ask("GET /approvals");
      for (const request of waiting) {
        if (!cards.has(request.id)) cards.set(request.id, node.appendChild(approvalCard(request.id, `${request.action} from ${sourceOf(request)}`)));
      }
      none.hidden = node.childElementCount > 1;
      // A decided card stays where it is, so that nothing moves under the pointer.
      for (const [id, card] of cards) {
        if (waiting.some((request) => request.id === id)) continue;
        cards.delete(id);
        const { status } = await ask(`GET /approvals/${id}`);
        card.settle(status === "pending" ? "cancelled" : status);
      }
    },
  };
}

function grantsPanel() {
  const node = h("div.stack");
  const revoke = (grant) => async () => {
    toast((await ask(`DELETE /governance/grants/${grant.id}`)).message);
    await refresh();
  };
  const draw = onChange((grants) => fill(node, !grants.length && empty("There are no grants. “Allow this version” on a request makes one."),
    grants.map((grant) => h("div.card.row", {}, h("div.grow", {}, h("h3", {}, visible(grant.covers)),
      h("p.faint", {}, `${short(grant.id)} · by ${grant.given_by} · used ${grant.uses}× · until ${grant.expires_at ? clock(grant.expires_at) : "something changes"}`)),
    button("Revoke", revoke(grant), "danger")))));
  const refresh = async () => draw(await ask("GET /governance/grants"));
  return { node, refresh };
}

/** A form for a key that this tab lacks. */
export function keyForm(name, label) {
  const input = h("input.grow", { type: "password", autocomplete: "off", required: true, ariaLabel: label, placeholder: label });
  return form(async () => {
    keys.set(name, input.value.replace(/.*#approver=/, ""));
    const session = await ask("GET /session");
    stateChanged();
    if (!session[name === "secret" ? "trusted" : "approver"]) throw new Error("That is not the right key.");
  }, input, h("button.primary", {}, "Unlock"));
}

const panels = { pending: pendingPanel, grants: grantsPanel, roadmaps: roadmapsPanel, changes: changesPanel, audit: auditPanel };

function locked() {
  return h("div.card.stack", {}, h("h2", {}, "This needs the approver key"),
    h("p", {}, "Whoever can chat cannot approve. Open the link that “cyberbrain serve” printed, or paste it here."),
    keyForm("approver", "Approver key or link"), h("p.faint", {}, "Or decide in a terminal:"), command(terminalCommand("approvals watch")));
}

export function governanceView() {
  const column = h("div.column.wide.stack");
  let panel;
  let visit = 0;
  const draw = onChange(([name, unlocked]) => {
    const focused = column.querySelector("nav")?.contains(document.activeElement);
    panel = unlocked ? panels[name]() : { node: locked() };
    fill(column, unlocked && h("nav.tabs", { ariaLabel: "Governance" }, Object.keys(panels).map((tab) =>
      h("a", { href: `#governance/${tab}`, ariaCurrent: tab === name ? "page" : null }, tab[0].toUpperCase() + tab.slice(1)))), panel.node);
    if (focused) column.querySelector("[aria-current]")?.focus();
  });
  return {
    node: h("section", {}, column),
    enter: () => visit++, // each visit starts afresh, and so verifies the audit again
    refresh(name) {
      draw([Object.hasOwn(panels, name) ? name : "pending", state.session.approver, visit]);
      return panel.refresh?.();
    },
  };
}
