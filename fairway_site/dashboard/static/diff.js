// Reading a change: moving between files, and ticking them off.
"use strict";

const change = document.querySelector("#change").dataset;
const files = [...document.querySelectorAll(".file")];

// What the reader has done stays in this browser.
const kept = {
  key: (name) => `fairway ${change.workspace} ${change.task} ${name}`,
  read: (name, otherwise) => JSON.parse(localStorage.getItem(kept.key(name))) ?? otherwise,
  write(name, value) {
    if (value) localStorage.setItem(kept.key(name), JSON.stringify(value));
    else localStorage.removeItem(kept.key(name));
  },
};

// A reload must not bring a newer commit either.
const address = new URL(location);
address.searchParams.set("commit", change.commit);
history.replaceState(null, "", address.search + address.hash);

// Ticks. Each is for one file's diff, so it lapses when that changes.

const tickOf = (file) => file.querySelector(".tick input");
const linkTo = (file) => document.querySelector(`.file-tree [href="#${file.id}"]`);

function drawTicks() {
  const viewed = kept.read("viewed", {});
  for (const file of files) {
    const ticked = file.dataset.version in viewed;
    if (ticked !== file.classList.contains("viewed")) file.querySelector("details").open = !ticked;
    tickOf(file).checked = ticked;
    for (const one of [file, linkTo(file)]) one.classList.toggle("viewed", ticked);
  }
  const count = files.filter((file) => tickOf(file).checked).length;
  const tally = document.querySelector("#viewed");
  tally.textContent = `${count} of ${files.length} viewed${tally.dataset.where}`;
}

document.addEventListener("change", ({ target }) => {
  const file = target.matches(".tick input") && target.closest(".file");
  if (!file) return;
  const tick = { [file.dataset.version]: target.checked || undefined };
  kept.write("viewed", { ...kept.read("viewed", {}), ...tick });
  drawTicks();
  file.scrollIntoView({ block: "nearest" });
});

// Moving

const underToolbar = () => document.querySelector(".toolbar").offsetHeight + 24;
const inView = () => files.find((file) => file.getBoundingClientRect().bottom > underToolbar());

function current() {
  const focused = document.activeElement.closest(".file");
  const { top, bottom } = focused?.getBoundingClientRect() ?? {};
  return bottom > underToolbar() && top < innerHeight ? focused : null;
}

function goTo(file) {
  file?.focus({ preventScroll: true });
  file?.scrollIntoView();
}

document.addEventListener("keydown", (event) => {
  if (!isShortcut(event)) return;
  const file = current() ?? inView();
  const step = { j: 1, k: -1 }[event.key];
  // Until a file has been reached, `j` goes to the first.
  const isAhead = !current() && file?.getBoundingClientRect().top > underToolbar();
  if (step) goTo(isAhead ? file : files[files.indexOf(file) + step]);
  if (event.key === "v" && file) tickOf(file).click();
});

document.addEventListener("click", (event) => {
  const link = event.target.closest(".listed a, .file-tree a");
  const file = link && document.getElementById(link.hash.slice(1));
  if (!file) return;
  event.preventDefault();
  file.querySelector("details").open = true;
  goTo(file);
  const thread = link.closest(".listed")?.dataset.thread;
  if (thread) file.querySelector(thread)?.scrollIntoView({ block: "center" });
});

document.addEventListener("scroll", () => {
  const shown = current() ?? inView();
  for (const file of files) linkTo(file).classList.toggle("here", file === shown);
});

// Loading. A file is read again when its findings change, or if it could not be reached.

const findingsIn = (file) =>
  [...document.querySelectorAll(`[data-file="${file.id}"]`)].map((one) => one.dataset.finding).join();
const drawnWith = new Map();

htmx.on("htmx:after:request", ({ detail: { ctx } }) => {
  const file = ctx.target.matches(".lines") && ctx.target.closest(".file");
  if (file) drawnWith.set(file, ctx.response.status < 500 ? findingsIn(file) : null);
  if (file) delete ctx.target.dataset.size;
});

htmx.on(main, "htmx:after:swap", ({ target }) => {
  for (const [file, findings] of target === main ? drawnWith : []) {
    if (findings !== findingsIn(file)) htmx.trigger(file.querySelector(".lines"), "reload");
  }
});

addEventListener("storage", drawTicks);
drawTicks();
