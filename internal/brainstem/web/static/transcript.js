// The conversation as data: what is sent as history, kept over a reload, exported and imported.
import { state } from "./api.js";

const maxMessages = 40;
const maxCharacters = 60_000;
const maxImport = 5000;

export const transcript = { session_id: null, turns: [], ...JSON.parse(sessionStorage.getItem("chat")) };

export function save(changes = {}) {
  Object.assign(transcript, changes);
  try {
    sessionStorage.setItem("chat", JSON.stringify(transcript));
  } catch {
    sessionStorage.removeItem("chat"); // too long to outlast a reload
  }
}

export function history() {
  let size = 0;
  // One long message must not push out all the others.
  const clip = (text) => (text.length > maxCharacters / 2 ? `${text.slice(0, maxCharacters / 2).toWellFormed()}\n[The rest was too long to send again.]` : text);
  const recent = transcript.turns.slice(-maxMessages).map(({ role, content }) => ({ role, content: clip(content) }));
  return recent.reverse().filter((turn) => (size += turn.content.length) <= maxCharacters).reverse();
}

export function exported() {
  const { version, model } = state.health;
  const whole = { exported_at: new Date().toISOString(), session_id: transcript.session_id, brainstem_version: version, model, turns: transcript.turns };
  return new Blob([JSON.stringify(whole, null, 2)], { type: "application/json" });
}

export async function imported(file) {
  if (file.size > 16 << 20) throw new Error("That file is larger than the limit of 16 MiB.");
  const { turns, session_id } = await new Response(file).json().catch(() => null) ?? {};
  if (!Array.isArray(turns)) throw new Error("That is not an exported chat: it has no list of turns.");
  if (turns.length > maxImport) throw new Error(`That chat has more than the limit of ${maxImport} messages.`);
  const bad = turns.findIndex((turn) => !["user", "assistant"].includes(turn?.role) || typeof turn.content !== "string");
  if (bad >= 0) throw new Error(`Turn ${bad + 1} needs the role user or assistant, and text as its content.`);
  return { session_id, turns: turns.map(({ role, content, timestamp, agent_logs }) => ({ role, content, timestamp, agent_logs: agent_logs ? String(agent_logs) : undefined })) };
}
