// One reply: streamed, with its approval cards and agent logs in the order that they came.
import { events, send, stateChanged } from "./api.js";
import { approvalCard } from "./approval.js";
import { h, visible } from "./dom.js";
import { render } from "./markdown.js";

const voiceMarker = "|||VOICE|||";

const logs = (text) => h("details.logs", { open: /\] ERROR: /.test(text) }, h("summary", {}, "Agent logs"), h("pre", { tabIndex: 0 }, visible(text)));

export function finishedReply({ content, agent_logs }) {
  const body = h("div.markdown");
  render(body, content);
  return h("article.assistant.stack", { ariaLabel: "Assistant" }, agent_logs && logs(agent_logs), body);
}

function explain({ error, detail, no_copilot_access, copilot_username }) {
  if (no_copilot_access) return `${copilot_username} has no access to Copilot. See Settings for other ways to get a model.`;
  return [error, detail].filter(Boolean).join(" ");
}

const stopped = "Stopped. An agent that had started may have done part of its work: see Governance.";

/**
 * Fills node with the reply to a question, and returns the done event. An unfinished
 * turn has a response only if an agent may have run, so that the history shows it.
 */
export async function streamReply(node, question, signal) {
  const cards = new Map();
  const ran = [];
  let text = "";
  let body;
  const show = (markdown) => render(body ??= node.appendChild(h("div.markdown")), markdown);
  try {
    for await (const event of events(await send("POST /chat/stream", question, { signal }))) {
      if (event.type === "delta") {
        text += event.text;
        show(text.split(voiceMarker)[0]);
      } else if (event.type === "approval" && event.status === "pending") {
        cards.set(event.id, node.appendChild(approvalCard(event.id, `Run ${event.agent}?`)));
      } else if (event.type === "approval") {
        cards.get(event.id).settle(event.status);
        cards.get(event.id).fold();
        cards.delete(event.id);
      } else if (event.type === "agent") {
        node.append(logs(event.logs));
        ran.push(event.logs);
        [text, body] = ["", undefined];
      } else if (event.type === "error") {
        throw new Error(explain(event));
      } else if (event.type === "done") {
        show(event.response || "*The model said nothing.*");
        if (event.model !== event.requested_model) node.append(h("p.faint", {}, `${event.requested_model} failed, so ${event.model} answered.`));
        return event;
      }
    }
    throw new Error("The connection broke before the reply ended. Check that the server is running.");
  } catch (error) {
    node.append(signal.aborted ? h("p.faint", {}, stopped) : h("p.problem", { role: "alert" }, error.message));
    stateChanged();
    const response = signal.aborted ? `${text}\n\n${stopped}`.trim() : ran.length > 0 && `The turn failed after agents ran: ${error.message}`;
    return { unfinished: true, response, agent_logs: ran.join("\n") };
  } finally {
    for (const card of cards.values()) {
      card.settle("cancelled");
      card.fold();
    }
  }
}
