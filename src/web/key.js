// @ts-check
// Gets the key, and keeps it in memory alone: from the address, from this tab before it reloaded, or from another tab.

const tabs = new BroadcastChannel("key");
let key = "";

/** @type {(ms: number) => Promise<unknown>} */
export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/** @type {(path: string, options?: RequestInit & { headers?: Record<string, string> }) => Promise<Response>} */
export const ask = (path, options = {}) => fetch(path, { ...options, headers: { ...options.headers, "x-key": key } });

/** @type {(pass: string | null) => Promise<void>} */
async function exchange(pass) {
  const given = pass && (await (await fetch("/enter", { method: "POST", body: pass })).text());
  key = given || key;
}

/** Whether there is a key now. @type {(pass: string | null) => Promise<boolean>} */
export async function enter(pass) {
  const left = sessionStorage.getItem("pass");
  sessionStorage.removeItem("pass");
  await exchange(pass);
  for (let tries = 0; !key && tries < 20; tries++) {
    tabs.postMessage("");
    await exchange(left);
    if (!key) await sleep(25);
  }
  return Boolean(key);
}

tabs.addEventListener("message", ({ data }) => (data ? (key ||= data) : key && tabs.postMessage(key)));
addEventListener("pagehide", () => {
  if (!key) return;
  const body = crypto.randomUUID();
  sessionStorage.setItem("pass", body);
  ask("/leave", { method: "POST", body, keepalive: true }).catch(() => {});
});
