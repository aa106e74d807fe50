// Speaks replies. The keys of a speech service stay in this tab's memory.

export const voiceConfig = { provider: "browser" };

let playing;

export function hush() {
  playing?.pause();
  globalThis.speechSynthesis?.cancel();
}

const escapeXML = (text) => text.replace(/[<>&"']/g, (c) => `&#${c.charCodeAt(0)};`);

function azure(path, options = {}) {
  const region = voiceConfig.azure_speech_region || "eastus";
  if (!/^[a-z0-9]{2,32}$/.test(region)) throw new Error("The Azure region must be a name such as eastus.");
  return call("Azure Speech", `https://${region}.tts.speech.microsoft.com/cognitiveservices/${path}`, { "Ocp-Apim-Subscription-Key": voiceConfig.azure_speech_key }, options);
}

const elevenLabs = (path, options = {}) => call("ElevenLabs", `https://api.elevenlabs.io/v1/${path}`, { "xi-api-key": voiceConfig.api_key }, options);

async function call(service, url, key, { headers, body }) {
  if (!Object.values(key)[0]) throw new Error(`${service} needs its key.`);
  const response = await fetch(url, { method: body ? "POST" : "GET", headers: { ...key, ...headers }, body, referrerPolicy: "no-referrer" }).catch(() => null);
  if (!response?.ok) throw new Error(response ? `${service} answered ${response.status}. Check the key and the voice.` : `${service} cannot be reached.`);
  return response;
}

const services = {
  azure: {
    voices: async () => (await (await azure("voices/list")).json()).map((v) => [v.ShortName, v.DisplayName]),
    speak: (text) => azure("v1", {
      headers: { "Content-Type": "application/ssml+xml", "X-Microsoft-OutputFormat": "audio-24khz-48kbitrate-mono-mp3" },
      body: `<speak version="1.0" xml:lang="en-US"><voice name="${escapeXML(voiceConfig.azure_voice_name || "en-US-JennyNeural")}">${escapeXML(text)}</voice></speak>`,
    }),
  },
  elevenlabs: {
    voices: async () => (await (await elevenLabs("voices")).json()).voices.map((v) => [v.voice_id, v.name]),
    speak: (text) => elevenLabs(`text-to-speech/${encodeURIComponent(voiceConfig.voice_id ?? "")}`, {
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ text, model_id: voiceConfig.model || "eleven_multilingual_v2", voice_settings: { stability: 0.5, similarity_boost: 0.75 } }),
    }),
  },
};

/** Lists the chosen service's voices as [id, name]. */
export const listVoices = () => services[voiceConfig.provider].voices();

function speakInBrowser(text) {
  if (!globalThis.speechSynthesis) throw new Error("This browser cannot speak.");
  speechSynthesis.speak(new SpeechSynthesisUtterance(text.slice(0, 300)));
}

/** If the service fails, the browser speaks instead and the failure is thrown. */
export async function speak(text) {
  hush();
  if (!Object.hasOwn(services, voiceConfig.provider)) return speakInBrowser(text);
  try {
    const url = URL.createObjectURL(await (await services[voiceConfig.provider].speak(text.slice(0, 5000))).blob());
    playing = new Audio(url);
    playing.onpause = () => URL.revokeObjectURL(url);
    await playing.play();
  } catch (error) {
    speakInBrowser(text);
    throw error;
  }
}
