// What actions did to workspaces, as diffs.
import { ask, terminalCommand } from "./api.js";
import { sourceOf } from "./approval.js";
import { attempt, clock, command, empty, fill, h, short, tag, visible } from "./dom.js";

const maxLines = 2000;

function patch({ path, status, taken_back, note, diff = "" }) {
  const lines = diff.split("\n").slice(2, -1);
  return [
    h("div.row", {}, tag(taken_back ? "taken back" : status), h("code", {}, visible(path)), note && h("span.faint", {}, visible(note))),
    diff && h("pre.code.diff", { tabIndex: 0 }, lines.slice(0, maxLines).map((line) => h(`span.${{ "+": "good", "-": "bad" }[line[0]] ?? ""}`, {}, visible(line)))),
    lines.length > maxLines && h("p.faint", {}, `${lines.length - maxLines} more lines; “cyberbrain changes show” has them all.`),
  ];
}

function changeRow(change) {
  const body = h("div.stack");
  const load = async () => {
    if (body.childElementCount) return;
    const { patches = [], more } = change.kept ? await ask(`GET /governance/changes/${change.id}`) : {};
    fill(body, h("p.faint", {}, visible(`${change.what} in ${change.workspace}`)), patches.map(patch), more > 0 && h("p.faint", {}, `${more} more paths are not shown.`),
      change.kept ? command(terminalCommand(`changes undo ${short(change.id)}`)) : h("p.faint", {}, "Its files are no longer kept."));
  };
  return h("details", { ontoggle: () => attempt(load) }, h("summary", {}, h("strong", {}, visible(sourceOf(change))),
    h("span", {}, `${change.added} added, ${change.changed} changed, ${change.deleted} deleted`), change.taken_back > 0 && tag("taken back"),
    h("span.faint", {}, clock(change.created_at))), body);
}

export function changesPanel() {
  const seen = new Set();
  const list = h("div.card.list", { hidden: true });
  const none = empty("No action has changed a workspace yet.");
  return {
    node: h("div.stack", {}, none, list),
    async refresh() {
      for (const change of (await ask("GET /governance/changes")).reverse()) {
        if (!seen.has(change.id)) list.prepend(changeRow(change));
        seen.add(change.id);
      }
      [none.hidden, list.hidden] = [seen.size > 0, seen.size === 0];
    },
  };
}
