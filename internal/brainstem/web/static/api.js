// Talks to the server. Keys last for this tab only.

export const keys = {
  get: (name) => sessionStorage.getItem(name) ?? "",
  set: (name, value) => sessionStorage.setItem(name, value.trim().replace(/[^\x21-\x7e]/g, "")),
};

/** What the server last said of this page's rights, and of its own health. */
export const state = { session: {}, health: {} };

/** Recent failures, for a bug report. */
export const failures = [];

/** Sends a request such as "GET /health", and throws the server's message if it fails. */
export async function send(line, body, { signal, headers = {} } = {}) {
  const [method, path] = line.split(" ");
  if (keys.get("secret")) headers["X-Brainstem-Secret"] = keys.get("secret");
  if (keys.get("approver")) headers["X-Cyberbrain-Approver"] = keys.get("approver");
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  let response;
  try {
    response = await fetch(path, { method, headers, body, signal });
  } catch (cause) {
    throw signal?.aborted ? cause : new Error("The server cannot be reached. Is “cyberbrain serve” still running?", { cause });
  }
  if (response.ok) return response;
  failures.push({ type: "request.failed", route: `${method} /${path.split("/")[1]}`, status: response.status });
  const answer = await response.json().catch(() => ({}));
  throw new Error(answer.error ?? `The server answered ${response.status}.`);
}

export const ask = async (...args) => (await send(...args)).json();

export function formData(fields) {
  const data = new FormData();
  for (const [name, value] of Object.entries(fields)) data.append(name, value);
  return data;
}

/** Yields the events of a streamed response. */
export async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const { value, done } = await reader.read();
    if (done) return;
    const frames = (rest + value).split("\n\n");
    rest = frames.pop();
    for (const frame of frames) if (frame.startsWith("data: ")) yield JSON.parse(frame.slice(6));
  }
}

export const terminalCommand = (words) => `cyberbrain ${words} ${state.session.terminal_flags ?? ""}`.trim();

/** Asks the page to fetch the state again and redraw. */
export const stateChanged = () => dispatchEvent(new Event("statechanged"));
