// The RAR catalogue, at its pinned commit. Nothing is fetched until the person asks.
import { state } from "./api.js";
import { button, confirmed, empty, fill, h, visible } from "./dom.js";

const shown = 30;

async function fetchFile(path) {
  for (const base of state.session.catalogues) {
    const url = new URL(path.split("/").map(encodeURIComponent).join("/").replaceAll("%40", "@"), base);
    const response = url.href.startsWith(base) && await fetch(url, { credentials: "omit", referrerPolicy: "no-referrer" }).catch(() => null);
    if (response?.ok) return response;
  }
  throw new Error("The catalogue could not be reached. Check your connection, and try again.");
}

const fileName = (entry) => String(entry._install_filename || entry._file).split("/").pop();

function isUsable(entry) {
  return typeof entry?._file === "string" && /^[0-9a-f]{64}$/i.test(entry._sha256) &&
    /^[^@].*_agent\.py$/.test(fileName(entry)) && fileName(entry) !== "basic_agent.py";
}

async function checkedFile(entry) {
  if (!crypto.subtle) throw new Error("Checking a download needs HTTPS or localhost. Start the server with --tls-cert and --tls-key.");
  const bytes = await (await fetchFile(entry._file)).arrayBuffer();
  const digest = [...new Uint8Array(await crypto.subtle.digest("SHA-256", bytes))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  if (digest !== entry._sha256.toLowerCase()) throw new Error(`${fileName(entry)} does not match its SHA-256 in the catalogue, so it was not installed.`);
  return new File([bytes], fileName(entry));
}

export function catalogueCard(install) {
  const results = h("div.stack");
  const search = h("input", { type: "search", placeholder: "Search", ariaLabel: "Search the catalogue" });
  const body = h("div.stack", {}, h("div.row", {}, button("Open the catalogue", open)));

  function entryRow(entry) {
    const title = String(entry.display_name ?? entry.name);
    const take = async () => {
      if (!await confirmed(`Install ${title}?`, `It is written by someone else, and will be saved as ${fileName(entry)}. It can add to the prompt at once; its calls still ask.`, "Install")) return;
      await install(await checkedFile(entry), { sha256: entry._sha256, source_revision: state.session.catalogue_pin });
    };
    return h("div.row", { role: "group", ariaLabel: title },
      h("div.grow", {}, h("h3", {}, visible(title)), h("p.faint", {}, visible(String(entry.description ?? "").slice(0, 200)))), button("Install", take));
  }

  async function open() {
    const { agents } = await (await fetchFile("registry.json")).json().catch(() => ({}));
    if (!Array.isArray(agents)) throw new Error("The catalogue's registry.json has no list of agents.");
    const entries = agents.filter(isUsable);
    search.oninput = () => {
      const words = search.value.toLowerCase().split(/\s+/);
      const found = entries.filter((e) => words.every((word) => [e.name, e.display_name, e.description, e.category, e.tags].join(" ").toLowerCase().includes(word)));
      fill(results, found.slice(0, shown).map(entryRow), !found.length && empty("Nothing matches."),
        found.length > shown && h("p.faint", {}, `${found.length - shown} more match. Type to narrow the list.`));
    };
    search.oninput();
    fill(body, search, results);
    search.focus();
  }

  return h("div.card.stack", {}, h("h2", {}, "Catalogue"),
    h("p.faint", {}, "Public agents from RAR, at one fixed commit. Each download is checked against its SHA-256, here and by the server."), body);
}
