// The voice settings, and voice.zip.
import { ask, formData, send, state } from "./api.js";
import { button, confirmed, download, filePicker, fill, h, select, toast } from "./dom.js";
import { listVoices, speak, voiceConfig } from "./speech.js";

const fields = {
  browser: {},
  azure: { azure_speech_key: "Key", azure_speech_region: "Region (eastus)", azure_voice_name: "Voice (en-US-JennyNeural)" },
  elevenlabs: { api_key: "Key", voice_id: "Voice id", model: "Model (eleven_multilingual_v2)" },
};

function adopt(config) {
  for (const name of Object.keys(voiceConfig)) delete voiceConfig[name];
  for (const [name, value] of Object.entries(config)) if (typeof value === "string") voiceConfig[name] = value;
  if (!Object.hasOwn(fields, voiceConfig.provider)) voiceConfig.provider = "browser";
}

/** Opens the saved settings if the server has their password. */
export async function loadVoice() {
  if (state.session.voice_saved && state.session.voice_password_set) {
    adopt(await ask("GET /voice/config").catch((error) => {
      throw new Error(`voice.zip did not open with VOICE_ZIP_PASSWORD. ${error.message} Load it in Settings, or correct the variable.`);
    }));
  }
}

export function voiceCard() {
  const provider = select("Speech service", { browser: "This browser", azure: "Azure Speech", elevenlabs: "ElevenLabs" });
  const inputs = h("div.stack");
  const voices = h("datalist", { id: "voices" });
  const password = h("input", { type: "password", autocomplete: "off" });

  function draw(config = { ...voiceConfig }) {
    adopt(config);
    provider.value = voiceConfig.provider;
    fill(inputs, Object.entries(fields[provider.value]).map(([name, label]) => {
      const input = h("input", { type: name.endsWith("key") ? "password" : "text", autocomplete: "off", value: voiceConfig[name] ?? "" });
      input.oninput = () => (voiceConfig[name] = input.value.trim());
      if (name.includes("voice")) input.setAttribute("list", "voices");
      return h("label", {}, label, input);
    }), provider.value !== "browser" && [h("p.faint", {}, "What is spoken is sent from this browser to that service."), h("div.row", {}, button("List voices", async () => {
      fill(voices, (await listVoices()).map(([value, name]) => h("option", { value }, name)));
      toast(`${voices.childElementCount} voices are offered in the voice field.`);
    }))]);
  }
  provider.onchange = () => draw({ ...voiceConfig, provider: provider.value });

  function secret() {
    if (password.value) return password.value;
    password.focus();
    throw new Error("Type the password of voice.zip first.");
  }
  const sealed = () => ({ ...voiceConfig, _password: secret() });
  const mayReplace = () => !state.session.voice_saved || confirmed("Replace voice.zip?", "The settings and keys saved in it will be gone.", "Replace");
  async function save() {
    const config = sealed();
    if (!await mayReplace()) return;
    toast((await ask("POST /voice/config", config)).message);
    state.session.voice_saved = true;
  }
  async function load() {
    if (!state.session.voice_saved) throw new Error("There is no voice.zip yet.");
    // A header holds bytes, so the password goes as its UTF-8.
    draw(await ask("GET /voice/config", null, { headers: { "X-Voice-Password": String.fromCharCode(...new TextEncoder().encode(secret())) } }));
    toast("Loaded voice.zip.");
  }
  async function take(file) {
    const data = formData({ file, password: secret() });
    if (!await mayReplace()) return;
    draw(await ask("POST /voice/import", data));
    toast("Imported and saved voice.zip.");
    state.session.voice_saved = true;
  }

  draw();
  return h("div.card.stack", {}, h("h2", {}, "Voice"), h("p.faint", {}, "Turn speech on with Voice, under the message box."),
    h("label", {}, "Service", provider), inputs, voices, h("div.row", {}, button("Test", () => speak("This is how I sound."))),
    h("label", {}, "Password of voice.zip, which keeps these settings encrypted", password),
    h("div.row", {}, button("Save", save), button("Load", load),
      button("Export", async () => download("voice.zip", await (await send("POST /voice/export", sealed())).blob())), filePicker("Import", ".zip", take)));
}
