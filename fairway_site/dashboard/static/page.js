// Small helps on every page: copying, `/` to search, and exact times. Pages work without them.
"use strict";

document.documentElement.classList.add("js");

const isShortcut = (event) =>
  !(event.ctrlKey || event.metaKey || event.altKey) &&
  !event.target.matches("input:not([type=checkbox]), select, textarea");

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || !isShortcut(event)) return;
  event.preventDefault();
  [...document.querySelectorAll("input[type=search]")].at(-1).select();
});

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
