// Keeps the page in step with the slider and with the log. Without it, the page still works.

const PAUSE_MS = 1000;
const OFFLINE = "The server does not answer";
const PARTS = ["menu", "moment", "content"];
const slider = /** @type {HTMLInputElement} */ (part("at"));
/** @type {Map<string, string>} Each part's HTML as the server last sent it. */
const shown = new Map();
let isLoading = false;
let isOutdated = false;

/** @param {string} id */
function part(id, page = document) {
  return /** @type {HTMLElement} */ (page.getElementById(id));
}

/**
 * Replaces a part, and keeps what the reader has opened and where the focus is.
 * @param {string} id
 * @param {Document} page
 */
function replace(id, page) {
  const [old, fresh] = [part(id), part(id, page)];
  if (shown.get(id) === fresh.outerHTML) return;
  shown.set(id, fresh.outerHTML);
  /** @type {(within: HTMLElement) => HTMLElement[]} */
  const focusable = (within) => Array.from(within.querySelectorAll("a, summary, pre"));
  const focused = focusable(old).indexOf(/** @type {HTMLElement} */ (document.activeElement));
  const opened = [...old.querySelectorAll("details[open]")].map((it) => it.id);
  for (const it of fresh.querySelectorAll("details")) it.open = opened.includes(it.id);
  old.replaceWith(fresh);
  focusable(fresh)[focused]?.focus({ preventScroll: true });
}

/**
 * The address that the slider stands for. At its far end, the page follows the log.
 * @param {boolean} isMoved
 */
function sliderAddress(isMoved) {
  const url = new URL(location.href);
  if (!isMoved) return url;
  url.searchParams.delete("at");
  if (slider.value !== slider.max) url.searchParams.set("at", slider.value);
  url.search = url.search.replaceAll("%2F", "/");
  return url;
}

/**
 * One request is under way at a time, and the slider's last place wins.
 * @param {boolean} isMoved
 */
async function reload(isMoved) {
  isOutdated ||= isMoved;
  if (isLoading) return;
  isLoading = true;
  try {
    do {
      const url = sliderAddress(isOutdated);
      isOutdated = false;
      const text = await (await fetch(url)).text();
      const page = new DOMParser().parseFromString(text, "text/html");
      const fresh = /** @type {HTMLInputElement | null} */ (page.getElementById("at"));
      if (!fresh) return showError(page.body.textContent);
      for (const id of PARTS) replace(id, page);
      document.title = page.title;
      if (url.href !== location.href) history.replaceState(null, "", url);
      if (!isOutdated)
        Object.assign(slider, { min: fresh.min, max: fresh.max, value: fresh.value });
    } while (isOutdated);
  } catch {
    showError(OFFLINE);
  } finally {
    isLoading = false;
  }
}

/** @param {string} message */
function showError(message) {
  shown.delete("moment");
  part("moment").textContent = message;
}

/** It pauses four times as long as a page takes, so that a large Run keeps no core busy. */
async function follow() {
  const start = performance.now();
  const { end } = part("content").dataset;
  if (end === undefined) return;
  const isInUse = getSelection()?.isCollapsed === false || document.querySelector("#view[open]");
  if (!document.hidden && !isInUse) {
    try {
      const now = await (await fetch("end")).text();
      if (now !== end || !shown.has("moment")) await reload(false);
    } catch {
      showError(OFFLINE);
    }
  }
  setTimeout(follow, Math.max(PAUSE_MS, 4 * (performance.now() - start)));
}

for (const id of PARTS) shown.set(id, part(id).outerHTML);
slider.addEventListener("input", () => reload(true));
setTimeout(follow, PAUSE_MS);
