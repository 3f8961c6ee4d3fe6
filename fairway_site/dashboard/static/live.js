// Keeps a page current. The `hx-` attributes load it: this says when, and what went wrong.
"use strict";

const BURST_MS = 150; // Writes this close together cause one refresh,
const LONGEST_WAIT_MS = 1000; // unless they go on for this long.
const RETRY_MS = 1000;
const CLOCK_MS = 30000; // Ages move on, and waits of every kind go stale, with no write.
const SILENCE_MS = 8000; // The server sends a pulse more often than this.
const COUNT_MS = 10000; // A hidden tab asks this often how many questions and prompts wait.
const OFFLINE = "Offline.";
const BROKEN = "The dashboard met an error, which is in its own output.";

const main = document.querySelector("main");
htmx.config.morphIgnore.push("open");

// Absolute, because fetch refuses an address that inherits a password from the page's.
const local = (path) => location.origin + path;

function show(trouble = "") {
  const state = !trouble ? "Live" : trouble === OFFLINE ? "Offline" : "Not updating";
  document.documentElement.dataset.stream = trouble ? "offline" : "live";
  for (const [id, text] of Object.entries({ stream: state, trouble })) {
    const element = document.getElementById(id);
    if (element.textContent !== text) element.textContent = text;
  }
}

// Refreshing

let timer = null;
let due = Infinity;

function refreshSoon(delay = BURST_MS) {
  due = Math.min(due, performance.now() + LONGEST_WAIT_MS);
  clearTimeout(timer);
  timer = setTimeout(refresh, Math.min(delay, due - performance.now()));
}

function refresh() {
  due = Infinity;
  if (!document.hidden) htmx.trigger(document.body, "refresh");
}

htmx.on("htmx:config:request", ({ detail: { ctx } }) => {
  const unreachable = () => new Response(null, { status: 502 });
  ctx.fetch = (path, options) => fetch(local(path), options).catch(unreachable);
  if (ctx.sourceElement.matches("form.filters")) {
    const query = new URLSearchParams([...ctx.request.body].filter(([, value]) => value));
    history.replaceState(null, "", query.size ? `?${query}` : ".");
  }
  ctx.page = location.search;
});

htmx.on("htmx:after:request", (event) => {
  const { response, text, target, page, sourceElement } = event.detail.ctx;
  if (response.status === 500) {
    show(BROKEN); // The server is there, and asking again at once would only fail again.
  } else if (response.status > 500) {
    // A proxy's page of HTML says nothing that "offline" does not.
    show(response.headers.get("Content-Type")?.startsWith("text/plain") ? text.trim() : OFFLINE);
    refreshSoon(RETRY_MS);
  } else if (target === main && page !== location.search) {
    event.preventDefault(); // The filters have changed since, and their answer follows.
  } else if (sourceElement === main) {
    show();
    htmx.trigger(document.body, "refreshed");
  }
});

// Focus. A row that changes may be replaced, so focus goes to the same control, or to the nearest.

const FOCUSABLE = "a[href], button, summary, input, select";
const likeness = (element) =>
  element.getAttribute("href") ?? element.closest("[data-copyable]")?.textContent ?? element.id;

htmx.on("htmx:before:swap", ({ detail: { ctx } }) => {
  const around = [];
  for (let one = document.activeElement; one; one = one.parentElement) around.push(one);
  if (ctx.target.contains(around[0])) ctx.focus = { around, was: likeness(around[0]) };
});

htmx.on("htmx:after:swap", ({ detail: { ctx } }) => {
  if (!ctx.focus || document.activeElement !== document.body) return;
  const places = ctx.focus.around.filter((one) => one.isConnected);
  const found = places.flatMap((one) => [...one.querySelectorAll(FOCUSABLE)]);
  const same = found.find((one) => ctx.focus.was && likeness(one) === ctx.focus.was);
  (same ?? found[0])?.focus({ preventScroll: true });
});

// The stream. A browser allows six connections to a host, so hidden tabs hold none, and of the
// visible ones a single tab listens and tells the others.

const tabs = new BroadcastChannel("stream");
let turn = null;

const pause = (ms, signal) => new Promise((resolve) => setTimeout((signal.onabort = resolve), ms));

function hear(news) {
  // If the server answers the refresh, the answer names the cause.
  if (news === "offline" && document.documentElement.dataset.stream !== "offline") show(OFFLINE);
  refreshSoon();
}

function tell(news) {
  tabs.postMessage(news);
  hear(news);
}

// Resolves once `signal` is aborted. Opening counts as a change, as some may have been missed.
async function listen(signal) {
  while (!signal.aborted) {
    const source = new EventSource(local("/events?unnamed&pulse"));
    let silence, config;
    source.onopen = source.onmessage = () => tell("changed");
    await new Promise((resolve) => {
      source.onerror = signal.onabort = resolve;
      silence = setTimeout(resolve, SILENCE_MS);
      // A suspended server keeps the connection open. Each pulse says when the config was saved.
      source.addEventListener("pulse", ({ data }) => {
        clearTimeout(silence);
        silence = setTimeout(resolve, SILENCE_MS);
        if (data !== (config ??= data)) tell("changed");
        config = data;
      });
    });
    clearTimeout(silence);
    // EventSource would give up for good after a 503, so every retry is ours.
    source.close();
    if (signal.aborted) return;
    tell("offline");
    await pause(RETRY_MS, signal);
  }
}

// The title. Of the hidden tabs a single one asks for its number, and tells the others.

const hiddenTabs = new BroadcastChannel("count");

function showCount(count) {
  if (document.hidden) document.title = document.title.replace(/^(\(\d+\) )?/, count ? `(${count}) ` : "");
}

async function keepCounting(signal) {
  while (!signal.aborted) {
    try {
      const response = await fetch(local("/attention"), { signal: AbortSignal.timeout(COUNT_MS) });
      const count = Number(await response.text());
      if (response.ok && count >= 0) {
        hiddenTabs.postMessage(count);
        showCount(count);
      }
    } catch {
      // The title stays as it is. Once the tab is looked at, the page says what is wrong.
    }
    if (!signal.aborted) await pause(COUNT_MS, signal);
  }
}

function follow() {
  turn?.abort();
  turn = new AbortController();
  const { signal } = turn;
  const [lock, work] = document.hidden ? ["count", keepCounting] : ["stream", listen];
  refreshSoon();
  // Plain HTTP from another machine has no locks, so there each tab works for itself.
  if (!navigator.locks) return work(signal);
  navigator.locks.request(lock, { signal }, () => work(signal)).catch(() => {});
}

tabs.onmessage = ({ data }) => hear(data);
hiddenTabs.onmessage = ({ data }) => showCount(data);
document.addEventListener("visibilitychange", follow);
setInterval(refreshSoon, CLOCK_MS);
follow();
