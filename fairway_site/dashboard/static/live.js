// Keeps a page current, and adds copy buttons and search as you type. Pages work without it.
"use strict";

const BURST_MS = 150; // Writes this close together cause one refresh,
const LONGEST_WAIT_MS = 1000; // unless they go on for this long.
const RETRY_MS = 1000;
const CLOCK_MS = 30000; // Ages move on, and waits of every kind go stale, with no write.

const root = document.documentElement;
const main = document.querySelector("main");
root.classList.add("js");
htmx.config.morphIgnore.push("open");

// Refreshing

let timer = null;
let due = Infinity;
let request = null;

// Absolute, because fetch refuses an address that inherits a password from the page's.
const local = (path) => location.origin + path;
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

function morph(target, source) {
  return htmx.swap({ target, sourceElement: target, text: source.innerHTML, swap: "innerMorph" });
}

function show(state) {
  if (root.dataset.stream === state) return;
  root.dataset.stream = state;
  document.querySelector("#stream").textContent = state === "live" ? "Live" : "Offline";
}

function refreshSoon(delay = BURST_MS) {
  due = Math.min(due, performance.now() + LONGEST_WAIT_MS);
  clearTimeout(timer);
  timer = setTimeout(refresh, Math.min(delay, due - performance.now()));
}

async function refresh() {
  due = Infinity;
  if (document.hidden) return;
  if (request) return refreshSoon();
  request = new AbortController();
  try {
    const signal = AbortSignal.any([request.signal, AbortSignal.timeout(CLOCK_MS)]);
    const headers = { "Fairway-Refresh": "1" }; // It is no new visit.
    const response = await fetch(local(location.pathname + location.search), { signal, headers });
    const page = parse(await response.text());
    const content = page.querySelector("main");
    if (response.status >= 500 || !content) throw new Error(response.statusText);
    document.title = page.title;
    show("live");
    await morph(main, content);
    document.querySelectorAll("[data-panel]").forEach(loadPanel);
  } catch (error) {
    if (error.name === "AbortError") return;
    show("offline");
    refreshSoon(RETRY_MS);
  } finally {
    request = null;
  }
}

// A panel that needs git has a page of its own, which is what a browser with no script links to.
const loading = new Map();

async function loadPanel(panel) {
  if (loading.has(panel)) return loading.set(panel, "again");
  loading.set(panel, "once");
  try {
    const response = await fetch(local(panel.dataset.panel));
    const content = parse(await response.text()).querySelector("#panel");
    if (content) await morph(panel, content);
  } catch {
    refreshSoon(RETRY_MS);
  }
  const again = loading.get(panel) === "again";
  loading.delete(panel);
  if (again) loadPanel(panel);
}

// The stream. A browser allows six connections to a host, so hidden tabs hold none, and of the
// visible ones a single tab listens and tells the others.

const tabs = new BroadcastChannel("stream");
let turn = null;

function hear(news) {
  if (news === "offline") show("offline");
  else refreshSoon();
}

function tell(news) {
  tabs.postMessage(news);
  hear(news);
}

// Resolves once `signal` is aborted. Opening counts as a change, as some may have been missed.
async function listen(signal) {
  while (!signal.aborted) {
    const source = new EventSource(local("/events?unnamed"));
    source.onopen = source.onmessage = () => tell("changed");
    await new Promise((resolve) => (source.onerror = signal.onabort = resolve));
    // EventSource would give up for good after a 503, so every retry is ours.
    source.close();
    if (signal.aborted) return;
    tell("offline");
    await new Promise((resolve) => setTimeout((signal.onabort = resolve), RETRY_MS));
  }
}

function follow() {
  turn?.abort();
  if (document.hidden) return;
  turn = new AbortController();
  const { signal } = turn;
  refreshSoon();
  // Plain HTTP from another machine has no locks, so there each visible tab listens for itself.
  if (!navigator.locks) return listen(signal);
  navigator.locks.request("stream", { signal }, () => listen(signal)).catch(() => {});
}

tabs.onmessage = ({ data }) => hear(data);
document.addEventListener("visibilitychange", follow);
setInterval(refreshSoon, CLOCK_MS);
follow();

// Filters

function applyFilters(form) {
  const fields = [...new FormData(form)].filter(([, value]) => value);
  history.replaceState(null, "", `?${new URLSearchParams(fields)}`.replace(/^\?$/, "."));
  request?.abort();
  refreshSoon();
}

for (const type of ["input", "submit"]) {
  document.addEventListener(type, (event) => {
    const form = event.target.closest("form.filters");
    if (!form) return;
    event.preventDefault();
    applyFilters(form);
  });
}

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, select");
  if (event.key !== "/" || typing || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  [...document.querySelectorAll("input[type=search]")].at(-1).select();
});

// Copying, and exact times

document.addEventListener("click", async (event) => {
  const button = event.target.closest("button.copy");
  if (!button) return;
  const text = button.closest("[data-copyable]").querySelector("code");
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text.textContent);
  } else {
    // Plain HTTP from another machine has no clipboard API.
    getSelection().selectAllChildren(text);
    document.execCommand("copy");
  }
  const said = document.querySelector("#said");
  said.textContent = "Copied";
  setTimeout(() => (said.textContent = ""), 1500);
});

// The server wrote its own zone, and the reader may be in another.
document.addEventListener("mouseover", ({ target }) => {
  if (!target.dateTime) return;
  target.title = new Date(target.dateTime).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "long",
  });
});
