// @ts-check
// Shows the page that the fragment names, keeps it current, and sends its forms. The server draws everything.

import { ask, enter, sleep } from "/key.js";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const toast = /** @type {HTMLElement} */ (document.getElementById("toast"));
const link = /** @type {HTMLElement} */ (document.getElementById("link"));
const LOCKED = "Open the last address that `git mission web` printed, with its key. Each works once.";
let watching = new AbortController();
let fading = 0;
/** @type {Set<string>} */
const underWay = new Set();
/** A redraw would swallow a click or a selection that has begun. @type {Promise<unknown>} */
let released = Promise.resolve();

/** @type {(selector: string, root?: ParentNode) => any[]} */
const all = (selector, root = main) => [...root.querySelectorAll(selector)];

/** A control's name among those of every version of the page. @type {(it: any) => string} */
const nameOf = (it) =>
  [it.closest("[id]")?.getAttribute("id"), it.tagName, it.name, it.getAttribute("href"), it.type === "textarea" ? "" : it.getAttribute("value")].join(" ");

/** @type {(words: string) => void} */
function explain(words) {
  main.replaceChildren(Object.assign(document.createElement("p"), { className: "empty prose", textContent: words }));
}

/** @type {(words: string, isRefused: boolean) => void} */
function say(words, isRefused) {
  Object.assign(toast, { textContent: words, hidden: !words, className: isRefused ? "refused" : "" });
  clearTimeout(fading);
  if (!isRefused && !words.includes("\n")) fading = setTimeout(() => (toast.hidden = true), 4000);
}

/** What is typed, ticked, open, scrolled or focused stays so. @type {(html: string) => void} */
function redraw(html) {
  const [kept, focus] = ["input, textarea, details, .scroll, a, button, summary", /** @type {any} */ (document.activeElement)];
  const before = new Map(all(kept).map((it) => [nameOf(it), { it, scroll: [it.scrollLeft, it.scrollTop] }]));
  main.innerHTML = html;
  for (const it of all(kept)) {
    const old = before.get(nameOf(it));
    if (!old) continue;
    for (const key of ["checked", "open"]) if (key in it) it[key] = old.it[key];
    if (it.matches("textarea, input[type=search]")) it.value = old.it.value;
    if (it.matches(".scroll")) it.scrollTo(...old.scroll);
    if (old.it !== focus) continue;
    it.focus({ preventScroll: true });
    if (focus.selectionStart != null) it.setSelectionRange(focus.selectionStart, focus.selectionEnd);
  }
  for (const it of all("time.clock")) {
    const time = new Date(it.dateTime);
    it.textContent = time.toDateString() === new Date().toDateString() ? time.toLocaleTimeString() : time.toLocaleString();
  }
  document.title = [main.querySelector("h1")?.textContent, "git mission"].filter(Boolean).join(" · ");
  tick();
}

function tick() {
  for (const it of all("time.since")) {
    const seconds = Math.max(0, Math.round((Date.now() - Date.parse(it.dateTime)) / 1000));
    const [size, unit] = seconds < 120 ? [1, "s"] : seconds < 7200 ? [60, "min"] : seconds < 172800 ? [3600, "h"] : [86400, "d"];
    it.textContent = `${Math.floor(seconds / size)} ${unit}`;
  }
}

async function watch() {
  watching.abort();
  const { signal } = (watching = new AbortController());
  const place = new URLSearchParams(location.hash.slice(1));
  const pass = place.get("key");
  place.delete("key");
  if (pass) history.replaceState(null, "", `#${place}`);
  for (let stamp = ""; !signal.aborted; ) {
    try {
      if (!stamp && !(await enter(pass))) return explain(LOCKED);
      const response = await ask(`/${stamp ? "news" : "page"}?${place}`, { signal, headers: { "x-stamp": stamp } });
      const text = await response.text();
      if (response.status === 403) return explain(LOCKED);
      link.textContent = "";
      if (response.status === 204) continue;
      await released;
      if (signal.aborted) return;
      if (!stamp) main.replaceChildren();
      if (response.ok && !response.headers.has("x-refused")) redraw(text);
      else explain(text);
      if (!stamp) main.focus({ preventScroll: true }), scrollTo(0, 0);
      stamp = response.headers.get("x-stamp") ?? "";
      if (!stamp) return;
    } catch {
      if (signal.aborted) return;
      link.textContent = "The server is not answering";
      await sleep(2000);
    }
  }
}

/** @type {(form: HTMLFormElement, button: HTMLButtonElement) => Promise<void>} */
async function send(form, button) {
  const body = new URLSearchParams(/** @type {any} */ (new FormData(form, button)));
  if (form.role === "search") return void (location.hash = `${body}`);
  const [name, order] = [form.getAttribute("id") ?? "", `${body}`];
  if (underWay.has(order) || (button.dataset.confirm && !confirm(button.dataset.confirm))) return;
  const typed = (/** @type {HTMLFormElement} */ it) => JSON.stringify(new FormData(it).getAll("text"));
  const sent = typed(form);
  underWay.add(order);
  main.ariaBusy = "true";
  try {
    const response = await ask("/order", { method: "POST", body });
    const isRefused = !response.ok || response.headers.has("x-refused");
    say(await response.text(), isRefused);
    const now = /** @type {HTMLFormElement | null} */ (document.getElementById(name));
    if (!isRefused && now && typed(now) === sent) now.reset(), now.closest("details.remark")?.removeAttribute("open");
    if (!isRefused && button.dataset.then) location.hash = button.dataset.then;
  } catch {
    say("The server is not answering, so this may not have been done.", true);
  } finally {
    underWay.delete(order);
    main.ariaBusy = underWay.size ? "true" : null;
  }
}

/** Selected text becomes the quotation of a comment on what it is in. */
function quote() {
  const selection = getSelection();
  const [passage, words] = [selection?.anchorNode?.parentElement?.closest(".quotable"), selection?.toString().trim()];
  const remark = passage?.closest("article")?.querySelector("details.remark");
  if (!words || !remark || !passage?.textContent?.includes(words)) return;
  remark.setAttribute("open", "");
  all("[name=quote]", remark)[0].value = words;
}

/** A picture is shown, if it is of a kind that holds no script. Anything else is saved. @type {(button: HTMLElement) => Promise<void>} */
async function fetchArtifact(button) {
  const { artifact, name = "" } = button.dataset;
  const response = await ask(`/artifact?${artifact}`);
  if (response.headers.has("x-refused")) return say(await response.text(), true);
  const [blob, make] = [await response.blob(), document.createElement.bind(document)];
  if (/\.(png|jpe?g|gif|webp)$/i.test(name)) button.replaceWith(Object.assign(make("img"), { src: URL.createObjectURL(blob), alt: name }));
  else if (!name) button.replaceWith(Object.assign(make("pre"), { textContent: await blob.text() }));
  else Object.assign(make("a"), { href: URL.createObjectURL(blob), download: name.split("/").pop() }).click();
}

main.addEventListener("submit", (event) => {
  event.preventDefault();
  send(/** @type {any} */ (event.target), /** @type {any} */ (event.submitter));
});
main.addEventListener("click", (event) => {
  const button = /** @type {any} */ (event.target).closest("[data-artifact]");
  if (button) fetchArtifact(button);
});
for (const name of ["pointerup", "keyup"]) main.addEventListener(name, quote);
main.addEventListener("pointerdown", () => {
  released = new Promise((wake) => {
    addEventListener("pointerup", () => setTimeout(wake), { once: true });
    setTimeout(wake, 3000);
  });
});
toast.addEventListener("click", () => getSelection()?.isCollapsed && (toast.hidden = true));
addEventListener("keydown", (event) => event.key === "Escape" && (toast.hidden = true));
addEventListener("hashchange", watch);
setInterval(tick, 1000);
watch();
