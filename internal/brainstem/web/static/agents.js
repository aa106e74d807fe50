// The agents view: what is installed, and the catalogue.
import { ask, formData, send, state } from "./api.js";
import { approvalCard } from "./approval.js";
import { catalogueCard } from "./catalogue.js";
import { attempt, button, confirmed, download, empty, filePicker, fill, h, onChange, tag, toast, visible } from "./dom.js";

function asksFor(file) {
  const wants = [...file.hosts ?? [], ...file.secrets ?? [], file.storage && "storage", file.system_context && "adds to every turn"];
  return h("div.row", {}, wants.filter(Boolean).map((want) => h("span.tag", {}, want)));
}

export function agentsView() {
  const list = h("div.stack");
  const cards = new Map();

  /** Makes a change to the folder, which without the approver key waits for a terminal. */
  async function change(line, body) {
    if (!state.session.approver) toast("This waits for your approval in a terminal: cyberbrain approvals watch", "wait");
    const { message } = await ask(line, body);
    await refresh(); // first, so that nothing moves after the page says that it is done
    toast(message);
  }
  async function install(file, more = {}) {
    const name = file.name.replace(/(_agent)?\.py$/, "_agent.py");
    const old = (await ask("GET /agents")).files.find((other) => other.filename === name);
    if (old && !await confirmed(`Replace ${name}?`, `It holds ${old.agents.join(", ") || "no working agent"}.`, "Replace")) return;
    await change("POST /agents/import", formData({ file, ...more }));
  }

  function installing({ filename, install: request }) {
    if (request?.status === "pending") {
      if (!cards.has(request.request_id)) cards.set(request.request_id, approvalCard(request.request_id, `Install the package ${request.package}?`));
      return cards.get(request.request_id);
    }
    if (request?.status === "installing") return h("p.faint", {}, `Installing ${request.package}…`);
    return request?.status === "failed" && h("div.row", {}, h("p.faint.grow", {}, visible(`${request.package} was not installed: ${request.error}`)),
      button("Ask again", () => ask(`POST /agents/install/${encodeURIComponent(filename)}`).then(refresh)));
  }

  function fileCard(file) {
    const path = encodeURIComponent(file.filename);
    const remove = async () => {
      if (await confirmed(`Delete ${file.filename}?`, "“cyberbrain changes undo” can bring it back.", "Delete")) await change(`DELETE /agents/${path}`);
    };
    return h("div.card.stack", { role: "group", ariaLabel: file.filename },
      h("div.row", {}, h("h3", {}, visible(file.agents.join(", ") || file.filename)), tag(file.permission ?? file.state),
        h("span.faint.grow", {}, file.agents.length > 0 && visible(file.filename)),
        h("span", {}, button("Export", async () => download(file.filename, await (await send(`GET /agents/export/${path}`)).blob()), "quiet"),
          button("Delete", remove, "quiet"))),
      file.description && h("p", {}, file.description.length > 300 ? `${file.description.slice(0, 300)}…` : file.description),
      file.reason && h("p.problem", {}, visible(file.reason)),
      file.notes?.map((note) => h("p.faint", {}, note)), asksFor(file), installing(file));
  }

  // The catalogue appears with the list, so that the list never pushes it from under a click.
  const catalogue = h("div", { hidden: true }, catalogueCard(install));
  const draw = onChange((files) => {
    fill(list, files.map(fileCard), !files.length && empty("There are no agents yet. Drop a Python file here, or open the catalogue."));
    catalogue.hidden = false;
  });
  const refresh = async () => draw((await ask("GET /agents")).files.filter((file) => file.filename !== "basic_agent.py"));

  const node = h("section", {}, h("div.column.stack", {},
    h("div.row", {}, h("h2", {}, "Agents"), h("span.faint.grow", {}, "Drop a .py file here to install it."), filePicker("Install a file", ".py", install)),
    list, catalogue));
  node.ondragover = (event) => {
    event.preventDefault();
    node.classList.add("dropping");
  };
  node.ondragleave = () => node.classList.remove("dropping");
  node.ondrop = async (event) => {
    event.preventDefault();
    node.classList.remove("dropping");
    for (const file of [...event.dataTransfer.files]) await attempt(() => install(file));
  };
  return { node, refresh };
}
