// The chat view.
import { ask, state, stateChanged } from "./api.js";
import { attempt, button, confirmed, download, filePicker, fill, h, onChange, toast } from "./dom.js";
import { finishedReply, streamReply } from "./reply.js";
import { signInCard } from "./signin.js";
import { hush, speak } from "./speech.js";
import { exported, history, imported, save, transcript } from "./transcript.js";

const starters = ["What can you do?", "Remember that I prefer short answers.", "What is on Hacker News?"];

// A browser keeps six connections to a server. With all in use, a click would be delivered late.
const maxTurns = 3;

const question = (text) => h("article.user", { ariaLabel: "You" }, text);

export function chatView() {
  const running = new Set();
  const messages = h("div.stack.messages", { role: "log" });
  const welcome = h("div.stack.welcome", {}, h("h2", {}, "What should we do?"),
    h("p.faint", {}, "Agents run in a sandbox, and each call asks you first unless you have allowed it."),
    h("div.row", {}, starters.map((text) => button(text, () => submit(text)))));
  const signIn = h("div.stack");
  const content = h("div.column.stack", {}, welcome, messages, signIn);
  const scroller = h("div.scroller", { tabIndex: 0, ariaLabel: "Conversation" }, content);
  const input = h("textarea", { rows: 1, placeholder: "Message", ariaLabel: "Message" });
  const stopButton = button("Stop", stop);
  const models = h("select.quiet", { ariaLabel: "Model" });
  const voice = button("Voice", async () => {
    hush();
    await ask("POST /voice/toggle");
    stateChanged();
  }, "quiet");

  // Follow new text, unless the reader has scrolled up.
  let following = true;
  let lastTop = 0;
  scroller.onscroll = () => {
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
    following = atEnd || (following && scroller.scrollTop >= lastTop);
    lastTop = scroller.scrollTop;
  };
  new ResizeObserver(() => {
    if (following && messages.childElementCount) scroller.scrollTop = scroller.scrollHeight;
  }).observe(content);

  function update() {
    welcome.hidden = messages.childElementCount > 0 || state.health.status === "unauthenticated";
    stopButton.hidden = running.size === 0;
  }

  function stop() {
    hush();
    for (const controller of running) controller.abort();
  }

  function load(chat) {
    stop();
    save(chat);
    following = true;
    fill(messages, transcript.turns.map((turn) => (turn.role === "user" ? question(turn.content) : finishedReply(turn))));
    update();
  }

  function isFull() {
    if (running.size >= maxTurns) toast(`${maxTurns} replies are under way. Wait for one, or stop them.`, "wait");
    return running.size >= maxTurns;
  }

  async function submit(text) {
    if (!text.trim() || isFull()) return;
    const asked = { role: "user", content: text, timestamp: new Date().toISOString() };
    const reply = h("article.assistant.stack", { ariaLabel: "Assistant", ariaBusy: "true" });
    const controller = new AbortController();
    running.add(controller);
    following = true;
    messages.append(question(text), reply);
    update();
    input.focus();
    const done = await streamReply(reply, { user_input: text, conversation_history: history(), session_id: transcript.session_id }, controller.signal);
    running.delete(controller);
    reply.ariaBusy = null;
    update();
    if (!reply.isConnected) return; // the chat was cleared meanwhile
    if (done.unfinished) {
      const retry = h("div.row", {}, button("Send again", () => {
        retry.remove();
        return submit(text);
      }));
      reply.append(retry);
      if (!done.response) return;
    }
    const answer = { role: "assistant", content: done.response, timestamp: new Date().toISOString(), agent_logs: done.agent_logs || undefined };
    save({ session_id: done.session_id ?? transcript.session_id, turns: [...transcript.turns, asked, answer] });
    if (done.voice_mode) attempt(() => speak(done.voice_response || done.response));
  }

  function submitInput() {
    if (isFull()) return;
    submit(input.value);
    input.value = "";
  }

  const replaceChat = async (chat, verb) => {
    if (!transcript.turns.length || await confirmed(`${verb} the chat?`, "The messages on this page will be gone. Memories stay.", verb)) load(chat);
  };
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submitInput();
  };
  models.onchange = async () => {
    await attempt(() => ask("POST /models/set", { model: models.value }));
    stateChanged();
    await attempt(drawModels);
  };

  async function drawModels() {
    const { models: all, current } = await ask("GET /models");
    if (!all.some((model) => model.id === current)) all.push({ id: current, name: current, available: true });
    fill(models, h("option", { value: "auto" }, "Choose automatically"),
      all.map(({ id, name, available }) => h("option", { value: id, disabled: !available, selected: id === current }, name)));
  }

  const drawAccount = onChange(([status]) => {
    fill(signIn, status === "unauthenticated" && signInCard());
    models.hidden = status !== "ok";
    if (status === "ok") attempt(drawModels);
  });

  const node = h("section.chat", {}, scroller, h("div.column.stack.composer", {},
    h("div.entry", {}, input, stopButton, button("Send", submitInput, "primary")),
    h("div.row", {}, models, voice,
      button("Export", () => download("chat.json", exported()), "quiet"),
      filePicker("Import", ".json", async (file) => replaceChat(await imported(file), "Replace"), "quiet"),
      button("Clear", () => replaceChat({ session_id: null, turns: [] }, "Clear"), "quiet"))));
  node.onkeydown = (event) => {
    if (event.key === "Escape") stop();
  };
  load({});
  return {
    node,
    enter: () => input.focus(),
    refresh() {
      drawAccount([state.health.status, state.health.auth_error, state.health.model, state.health.copilot]);
      voice.ariaPressed = String(Boolean(state.health.voice_mode));
      update();
    },
  };
}
