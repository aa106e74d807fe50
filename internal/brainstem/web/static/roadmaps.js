// Each roadmap as a graph, with live states and output.
import { ask, terminalCommand } from "./api.js";
import { approvalCard, requestDetails } from "./approval.js";
import { command, empty, fill, h, onChange, tag, toneOf, visible } from "./dom.js";

const box = { width: 140, height: 52, gapX: 16, gapY: 30, margin: 4 };

/** Places each step one row below the lowest of those that it depends on. */
function layout(steps) {
  const byId = new Map(steps.map((step) => [step.id, step]));
  const depths = new Map();
  const depth = (step) => {
    if (!depths.has(step)) depths.set(step, 1 + Math.max(-1, ...step.depends_on.filter((id) => byId.has(id)).map((id) => depth(byId.get(id)))));
    return depths.get(step);
  };
  const rows = [];
  for (const step of steps) (rows[depth(step)] ??= []).push(step);
  const widest = Math.max(...rows.map((row) => row.length));
  const places = new Map(rows.flatMap((row, y) => row.map((step, x) =>
    [step.id, { x: box.margin + (x + (widest - row.length) / 2) * (box.width + box.gapX), y: box.margin + y * (box.height + box.gapY) }])));
  return { places, width: widest * (box.width + box.gapX) - box.gapX + 2 * box.margin, height: rows.length * (box.height + box.gapY) - box.gapY + 2 * box.margin };
}

function svg(name, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  return node;
}

function edge(from, to, places) {
  const [x1, y1, x2, y2] = [from.x + box.width / 2, from.y + box.height, to.x + box.width / 2, to.y];
  // An edge bows out where it would hide behind a step.
  const hidden = [...places.values()].some((other) => other.y > from.y && other.y < to.y && other.x < (x1 + x2) / 2 && (x1 + x2) / 2 < other.x + box.width);
  const bow = hidden ? box.width * 0.9 : 0;
  return svg("path", { d: `M${x1} ${y1}C${x1 + bow} ${y1 + 20} ${x2 + bow} ${y2 - 20} ${x2} ${y2}` });
}

const stateOf = (step) => (step.waiting ? "waiting" : { dispatched: "running" }[step.status] ?? step.status);

function graph(steps, chosen, choose) {
  const { places, width, height } = layout(steps);
  const edges = svg("svg", { width, height, overflow: "visible", "aria-hidden": "true" });
  fill(edges, steps.map((step) => step.depends_on.filter((id) => places.has(id)).map((id) => edge(places.get(id), places.get(step.id), places))));
  const canvas = h("div", {}, edges, steps.map((step) => {
    const node = h(`button.node.${toneOf(stateOf(step))}`, { type: "button", title: step.description, ariaPressed: String(step.id === chosen), onclick: () => choose(step.id) },
      h("strong", {}, step.id), h("small", {}, stateOf(step)));
    Object.assign(node.style, { left: `${places.get(step.id).x}px`, top: `${places.get(step.id).y}px`, width: `${box.width}px`, height: `${box.height}px` });
    return node;
  }));
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  return canvas;
}

function stepPane() {
  const [about, output] = [h("div.stack"), h("pre.code", { tabIndex: 0, ariaLabel: "Output" })];
  const drawAbout = onChange(([step, request]) => fill(about,
    h("div.row", {}, h("h3.grow", {}, step.id), tag(stateOf(step))), h("p", {}, visible(step.description)),
    h("p.faint", {}, [step.role, step.action, step.depends_on.length && `after ${step.depends_on.join(", ")}`].filter(Boolean).join(" · ")),
    step.waiting ? approvalCard(step.request_id, `Run ${step.action}?`) : [
      step.note && h(step.status === "failed" ? "p.problem" : "p.faint", {}, visible(step.note)),
      request && h("details", {}, h("summary", {}, "Request"), h("div.stack", {}, requestDetails(request)))]));
  const drawOutput = onChange((text) => {
    fill(output, visible(text.length > 100_000 ? `…${text.slice(-100_000)}` : text)).hidden = !text;
    output.scrollTop = output.scrollHeight;
  });
  return {
    node: h("div.card.stack", {}, about, output),
    async show(step) {
      const { stdout = "", stderr = "", ...request } = step.request_id && !step.waiting ? await ask(`GET /approvals/${step.request_id}`) : {};
      drawAbout([step, request.id && request]);
      drawOutput(stdout + stderr);
    },
  };
}

export function roadmapsPanel() {
  const chosen = {};
  const picker = h("select.grow", { ariaLabel: "Roadmap", onchange: () => choose({ roadmap: picker.value, step: undefined }) });
  const [status, notice, canvas, pane] = [h("span.row"), h("div.stack"), h("div.card.graph"), stepPane()];
  const [top, split] = [h("div.row", { hidden: true }, picker, status), h("div.split", { hidden: true }, canvas, pane.node)];
  const choose = (choice) => refresh(Object.assign(chosen, choice));

  const drawPicker = onChange((names) => fill(picker, names.map(([id, name]) => h("option", { value: id, selected: id === chosen.roadmap }, name && name !== id ? `${id}: ${name}` : id))));
  const drawNotice = onChange(([problem, none, hidden]) => fill(notice, problem && h("p.card.problem", {}, visible(problem)),
    none && [empty("There are no roadmaps yet. Make one in a terminal:"), command(terminalCommand("plan --id hello --shell 'echo hello'"))],
    hidden > 0 && h("p.faint", {}, `${hidden} more steps are not drawn; “cyberbrain status” lists them all.`)));
  const drawGraph = onChange(([steps, step]) => {
    const focused = canvas.contains(document.activeElement);
    fill(canvas, graph(steps, step, (id) => choose({ step: id })));
    if (focused) canvas.querySelector("[aria-pressed=true]").focus();
  });

  async function refresh() {
    const { roadmaps, problem } = await ask("GET /governance/roadmaps");
    const roadmap = roadmaps.find((r) => r.id === chosen.roadmap) ?? roadmaps.find((r) => r.status === "running") ?? roadmaps[0];
    chosen.roadmap = roadmap?.id;
    const { steps = [] } = roadmap?.steps ? await ask(`GET /governance/roadmaps/${encodeURIComponent(roadmap.id)}`) : {};
    if (chosen.roadmap !== roadmap?.id) return;
    drawPicker(roadmaps.map(({ id, name }) => [id, name]));
    drawNotice([problem ?? roadmap?.error, !problem && !roadmap, roadmap?.steps - steps.length]);
    fill(status, roadmap && [tag(roadmap.status), h("span.faint", {}, `${roadmap.completed} of ${roadmap.steps} done`)]);
    [top.hidden, split.hidden] = [!roadmap, !steps.length];
    if (!steps.length) return;
    const step = steps.find((s) => s.id === chosen.step) ?? steps.find((s) => s.waiting || ["dispatched", "failed"].includes(s.status)) ?? steps[0];
    chosen.step = step.id; // it stays, or the next request's buttons would appear under the pointer
    drawGraph([steps, step.id]);
    await pane.show(step);
  }
  return { node: h("div.stack", {}, top, notice, split), refresh };
}
