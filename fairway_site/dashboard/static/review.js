// Writing a review: drafts on lines, gathered into one command. Nothing is sent to the server.
"use strict";

const sheet = document.querySelector("#review");
const form = sheet?.querySelector("form");

// A review is its form's fields, its `comments`, and what was copied last. A comment's key is
// "path:line", followed for a removed line by "-" and that line's old number.
const readReview = () => kept.read(change.commit, { comments: {} });
const written = (review) => Object.entries(review.comments).filter(([, text]) => text.trim());

function placeOf(at) {
  const [, path, line, removed] = at.match(/(.*):(\d+)(?:-(\d+))?$/);
  return { path, line, removed, place: `${path}:${line}` };
}

function changeReview(edit) {
  const review = readReview();
  edit(review);
  const isEmpty = !(Object.keys(review.comments).length || review.message || review.verdict);
  kept.write(change.commit, isEmpty ? null : review);
  drawCommand();
}

// The command

// Quotes and backslashes stand outside the quotes, which sh, bash, zsh and fish all read alike.
const quoted = (word) =>
  /^[\w./:-]+$/.test(word) ? word : `'${word.replace(/['\\]/g, "'\\$&'")}'`;
// Pasted in a terminal, a control character would act as a key.
const typed = (text) => text.replace(/[\0-\x08\x0b-\x1f\x7f-\x9f]/g, "").trim();

function commandFor(review, verdict) {
  const start = [quoted(change.program), "review", quoted(change.task), `--${verdict}`];
  start.push("--commit", change.commit.slice(0, 12), "--domain", quoted(form.domain.value));
  // `-m @name` would read a file.
  const message = typed(review.message ?? "").replace(/^@/, "@@");
  const lines = message ? [`-m ${quoted(message)}`] : [];
  for (const [at, text] of written(review)) {
    const { place, removed } = placeOf(at);
    const lead = removed ? `On the removed line ${removed}: ` : "";
    lines.push(`--at ${quoted(place)} ${quoted(lead + typed(text))}`);
  }
  return [start.join(" "), ...lines].join(" \\\n  ");
}

function lacking(review, verdict, count) {
  if (!verdict) return "Choose a verdict. To comment on a line, click it.";
  if (count > sheet.dataset.limit) return `A review takes up to ${sheet.dataset.limit} comments.`;
  const saysWhy = verdict === "approve" || count || review.message?.trim();
  return saysWhy ? "" : "Say what must change, here or on a line.";
}

function drawCommand() {
  const review = readReview();
  const count = written(review).length;
  const verdict = review.verdict || (count ? "changes" : "");
  const lack = lacking(review, verdict, count);
  for (const one of form.verdict) one.checked = one.value === verdict;
  if (form.message.value !== (review.message ?? "")) form.message.value = review.message ?? "";
  if ([...form.domain].some((one) => one.value === review.domain)) form.domain.value = review.domain;
  Object.assign(document.querySelector("#drafted"), { textContent: count, hidden: !count });
  document.querySelector("#lacking").textContent = lack;
  document.querySelector("#gathered").hidden = Boolean(lack);
  document.querySelector("#gathered code").textContent = lack ? "" : commandFor(review, verdict);
}

// Drafts on lines

function drawDrafts() {
  const { comments } = readReview();
  for (const row of document.querySelectorAll("tr.draft")) {
    const field = row.querySelector("textarea");
    if (!(row.dataset.at in comments)) row.remove();
    else if (field !== document.activeElement) field.value = comments[row.dataset.at];
  }
  for (const [at, text] of Object.entries(comments)) {
    const { path, line, removed } = placeOf(at);
    const body = files.find((one) => one.dataset.path === path)?.querySelector("tbody");
    if (!body) continue;
    const row = draftAt(at) ?? newDraft(at, removed ? `the removed line ${removed}` : `line ${line}`, text);
    let above = body.querySelector(removed ? `tr:has([data-removed="${removed}"])` : `[data-line="${line}"]`);
    while (above?.nextElementSibling?.matches(".thread:not(.draft)")) above = above.nextElementSibling;
    if (above && above.nextElementSibling !== row) above.after(row);
    if (!above && !row.isConnected) {
      body.prepend(row); // It waits there until its line is shown.
      gapOver(body, line)?.querySelector("a:last-of-type")?.click();
    }
  }
}

function gapOver(body, line) {
  const before = [...body.querySelectorAll("[data-line]")].findLast((one) => +one.dataset.line < line);
  const rows = [...body.rows];
  return rows.slice(rows.indexOf(before) + 1).find((one) => one.matches(".gap"));
}

const draftAt = (at) => [...document.querySelectorAll("tr.draft")].find((row) => row.dataset.at === at);

function newDraft(at, where, text) {
  const row = document.querySelector("#draft").content.firstElementChild.cloneNode(true);
  const field = row.querySelector("textarea");
  row.dataset.at = at;
  row.querySelector("b span").textContent = where;
  field.value = text;
  field.oninput = () => changeReview((review) => (review.comments[at] = field.value));
  field.onkeydown = (event) => {
    const isDone = event.key === "Escape" || (event.key === "Enter" && (event.ctrlKey || event.metaKey));
    if (!isDone) return;
    row.closest(".file").focus({ preventScroll: true });
    if (!field.value.trim()) removeDraft(at);
  };
  row.querySelector("button").onclick = () => removeDraft(at);
  return row;
}

function removeDraft(at) {
  changeReview((review) => delete review.comments[at]);
  drawDrafts();
}

function commentOn(cell) {
  const { at: line, removed } = cell.dataset;
  const at = `${cell.closest(".file").dataset.path}:${line}${removed ? `-${removed}` : ""}`;
  changeReview((review) => {
    // A click that led to no words leaves nothing behind.
    review.comments = Object.fromEntries(written(review));
    review.comments[at] ??= "";
  });
  drawDrafts();
  draftAt(at).querySelector("textarea").focus();
}

// Once the command has been run, what it recorded is a draft no longer.

const newsOf = (name) =>
  [...document.querySelectorAll(`[data-${name}]`)].map((one) => one.dataset[name]);

function dropRecorded() {
  const { copied } = readReview();
  const isNew = (one) => !copied.before.includes(one) && one.endsWith(` ${copied.domain}`);
  const recorded = newsOf("recorded");
  const isRecorded = ([at]) => recorded.includes(`${copied.domain} ${placeOf(at).place}`);
  if (!copied || !newsOf("review").some(isNew) || !copied.comments.every(isRecorded)) return;
  changeReview((review) => {
    for (const [at, text] of copied.comments) {
      if (review.comments[at] === text) delete review.comments[at];
    }
    if (review.message === copied.message) delete review.message;
    delete review.verdict;
    delete review.copied;
  });
  if (sheet.matches(":popover-open")) sheet.hidePopover();
}

function noteCopy() {
  changeReview((review) => {
    const { message } = review;
    review.copied = { message, comments: written(review), domain: form.domain.value, before: newsOf("review") };
  });
}

function showOtherDrafts() {
  const start = kept.key("");
  const commits = Object.keys(localStorage).filter((key) => key.startsWith(start)).map((key) => key.slice(start.length));
  const isUnsent = (commit, review = kept.read(commit)) =>
    review.comments && written(review).length && !(review.copied && change.reviewed.includes(commit));
  const other = commits.find((one) => one !== change.commit && isUnsent(one));
  const notice = document.querySelector("#other-drafts");
  notice.hidden = !other;
  if (other) Object.assign(notice.querySelector("a"), { href: `?commit=${other}`, textContent: other.slice(0, 12) });
}

function draw() {
  dropRecorded();
  drawDrafts();
  drawCommand();
  // The keyboard reaches a file's lines with Tab, moves among them with the arrows, and comments with Enter.
  for (const table of document.querySelectorAll("[data-comments]:not(:has([tabindex]))")) {
    table.querySelector("td[data-at]:is(.added, .removed)")?.setAttribute("tabindex", 0);
  }
}

if (sheet) {
  form.oninput = ({ target }) => changeReview((review) => (review[target.name] = target.value));
  // A link such as "Since my review (security)" says whose review this is, whatever was chosen before.
  if (address.searchParams.has("domain")) changeReview((review) => (review.domain = form.domain.value));
  form.domain.onchange = () => {
    address.searchParams.set("domain", form.domain.value);
    history.replaceState(null, "", address.search + address.hash);
  };
  form.onsubmit = (event) => event.preventDefault();
  sheet.querySelector("#gathered button").addEventListener("click", noteCopy);
  sheet.addEventListener("copy", noteCopy);
  document.addEventListener("click", ({ target }) => {
    let cell = target.closest("[data-comments] td:is(.number, .code)");
    while (cell?.matches(".number")) cell = cell.nextElementSibling;
    // A drag across the code selects it.
    if (document.querySelector("#finished")) return;
    if (cell?.dataset.at && (getSelection().isCollapsed || target.matches(".number"))) commentOn(cell);
  });
  document.addEventListener("keydown", (event) => {
    const { target, key } = event;
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (!target.matches("td[data-at]") || !(step || key === "Enter")) return;
    event.preventDefault();
    if (!step) return commentOn(target);
    const cells = [...target.closest("table").querySelectorAll("td[data-at]")];
    const next = cells[cells.indexOf(target) + step] ?? target;
    target.removeAttribute("tabindex");
    next.setAttribute("tabindex", 0);
    next.focus();
  });
  htmx.on("htmx:after:swap", draw);
  addEventListener("storage", draw);
  draw();
  showOtherDrafts();
}
