// The server's routes, with the token that came in the address.

const RECONNECT_MILLISECONDS = 1000;

export class Refusal extends Error {
  constructor({ status, message }) {
    super(message);
    this.status = status;
  }
}

/** Moves a token out of the address bar, where it would be bookmarked or seen. */
export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  sessionStorage.setItem("token", token);
  history.replaceState(null, "", "#overview");
}

async function request(path, signal = AbortSignal.timeout(30_000)) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, { signal, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  if (!response.ok) throw new Refusal((await response.json()).error);
  return response;
}

export const get = async (path) => (await request(path)).json();

export async function download(path, filename) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await request(path)).blob());
  link.download = filename;
  link.click();
  URL.revokeObjectURL(link.href);
}

/** Calls `onNews` whenever the event stream says anything. EventSource can't send a token. */
export async function listen(onNews) {
  for (;;) {
    // Browsers allow a server six connections, so a hidden tab gives its own up.
    const hidden = new AbortController();
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal: hidden.signal });
    try {
      const reader = document.hidden ? null : (await request("v1/events", hidden.signal)).body.getReader();
      while (reader && !(await reader.read()).done) onNews();
    } catch {
      // The page's own polling names the failure.
    }
    hidden.abort();
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MILLISECONDS));
  }
}
