// The audit, a page at a time, with its verification state.
import { ask } from "./api.js";
import { attempt, button, clock, empty, fill, h, onChange, short, tag, visible } from "./dom.js";

function entryRow(entry) {
  const { action, outcome, by, host, purpose, file, origin } = entry.data;
  const gist = [action, outcome, host, purpose, file?.split("/").pop(), by, origin].filter(Boolean).join(" · ");
  return h("details", {}, h("summary", {}, h("code.faint", {}, `#${entry.seq}`), tag(entry.event), h("span", {}, visible(gist)),
    entry.request && h("code.faint", {}, short(entry.request)), h("span.faint", {}, clock(entry.time))),
  h("pre", {}, visible(JSON.stringify(entry, null, 2))));
}

export function auditPanel() {
  const verdict = h("div.grow", { role: "status" });
  const list = h("div.card.list");
  // Pages are named by the entry that they end before; the newest has none.
  const trail = [];
  let entries = [];
  let drawn;
  const turn = (move) => () => {
    move();
    return refresh();
  };
  const newer = button("Newer", turn(() => trail.pop()));
  const older = button("Older", turn(() => trail.push(entries.at(-1).seq)));
  const draw = onChange((page) => fill(list, page.map(entryRow), !page.length && empty("Nothing has been recorded yet.")));

  async function verify() {
    fill(verdict, h("h3", {}, "Verifying…"));
    const { ok, entries: count, head, problem } = await ask("GET /governance/audit/verify");
    fill(verdict, ok
      ? [h("h3", {}, `The chain verifies: ${count.toLocaleString()} entries, as of ${new Date().toLocaleTimeString()}`), h("code.faint", {}, head)]
      : [h("h3.problem", {}, "The chain does not verify"), h("p", {}, problem)]);
  }

  async function refresh() {
    const before = trail.at(-1);
    const page = await ask(`GET /governance/audit?before=${before ?? 0}`);
    if (before !== trail.at(-1)) return;
    // New entries wait while one is being read.
    if (before !== drawn || !list.querySelector("details[open]")) draw(entries = page);
    drawn = before;
    [newer.disabled, older.disabled] = [!trail.length, !(entries.at(-1)?.seq > 1)];
  }

  attempt(verify);
  return { node: h("div.stack", {}, h("div.card.row", {}, verdict, button("Verify again", verify)), h("div.row", {}, newer, older), list), refresh };
}
