// Live updates, relative times and keyboard shortcuts. Every page and form also works without this
// script.
"use strict";

const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
root.dataset.theme = localStorage.theme ?? "";

// Times

const relative = new Intl.RelativeTimeFormat("en", {style: "short"});

function showTimes(within) {
  for (const time of all("time", within)) {
    const date = new Date(time.dateTime);
    const seconds = (date - Date.now()) / 1000;
    const [size, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"]].find(([size]) => Math.abs(seconds) >= size) ?? [1, "second"];
    const text = "clock" in time.dataset ? date.toLocaleTimeString("en-GB")
      : Math.abs(seconds) < 5 ? "just now"
      : Math.abs(seconds) > 45 * 86400 ? date.toLocaleDateString("en-GB", {dateStyle: "medium"})
      : relative.format(Math.trunc(seconds / size), unit);
    time.title = date.toLocaleString("en-GB", {dateStyle: "medium", timeStyle: "long"});
    if (time.textContent !== text) time.textContent = text;
  }
}

// Live updates

const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? node.getAttribute?.("id") ?? ""}`;

// Makes the children of `old` equal to those of `fresh`. It changes only what differs, so that the
// focus, ticked boxes, open <details> and selected text are kept. A keyed row is never reused for
// another key, because its tick would then pass to the wrong operation.
function morph(old, fresh) {
  const unmatched = Map.groupBy(old.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((node) => [unmatched.get(keyOf(node))?.shift(), node]);
  [...unmatched.values()].flat().forEach((node) => node.remove());
  let next = old.firstChild;
  for (const [kept, node] of pairs) {
    // An element loses the focus when it is moved. So this skips any text that is in its way, and
    // that text is moved when its own turn comes.
    while (kept?.nodeType === Node.ELEMENT_NODE && next?.nodeType === Node.TEXT_NODE) next = next.nextSibling;
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? node, next);
    if (kept) update(kept, node);
  }
}

function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if ("keep" in old.dataset) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morph(old, fresh);
}

// The server sends an event at least every five seconds. A connection that was cut silently raises
// no error, so only this limit tells that the page is out of date.
const MAX_SILENCE_MS = 15000;

let events;
let silenceTimer;
// The newest content, while it is held back for the sake of ticked rows.
let heldContent;

function showLiveness(state, text) {
  Object.assign(document.getElementById("liveness"), {className: state, textContent: text});
}

// Shows the content, unless that would drop a ticked row and so lose its tick.
function showContent(html) {
  const fresh = Object.assign(document.createElement("template"), {innerHTML: html}).content;
  const offered = new Set(all("[name=id]", fresh).map((box) => box.value));
  const dropsTick = all("[name=id]:checked").some((box) => !offered.has(box.value));
  heldContent = dropsTick ? html : undefined;
  if (dropsTick) return showLiveness("stale", "Not live. A ticked operation has ended or left this list. Untick it to go on.");
  showTimes(fresh);
  morph(document.querySelector("main"), fresh);
  updateFormControls();
  showLiveness("live", "Live");
}

function showOutage(text) {
  heldContent = undefined;
  showLiveness("stale", `Not live. ${text}`);
}

function expectEvent() {
  clearTimeout(silenceTimer);
  silenceTimer = setTimeout(() => {
    showOutage("The server does not answer.");
    watch();
  }, MAX_SILENCE_MS);
}

// Opens the page's event stream. A browser allows only six connections to one server, so a hidden
// tab closes its stream.
function watch() {
  const main = document.querySelector("main[data-live]");
  events?.close();
  clearTimeout(silenceTimer);
  if (!main) return;
  if (document.hidden) return showOutage("Reconnecting…");
  const source = events = new EventSource(location.href);
  expectEvent();
  for (const name of ["content", "stale", "unchanged"]) source.addEventListener(name, expectEvent);
  source.addEventListener("content", (event) => showContent(JSON.parse(event.data)));
  source.addEventListener("stale", (event) => showOutage(JSON.parse(event.data)));
  source.addEventListener("signed-out", () => location.reload());
  source.addEventListener("error", () => {
    showOutage("Reconnecting…");
    // The browser stops reconnecting when a proxy answers with an error, so this reconnects.
    if (source.readyState === EventSource.CLOSED) setTimeout(() => source === events && watch(), 3000);
  });
}

// Forms

function updateFormControls() {
  for (const field of all("[data-when]")) {
    field.hidden = field.closest("form").elements[field.dataset.when].value !== field.dataset.is;
  }
  for (const button of all("[data-needs-tick]")) button.disabled = !document.querySelector("[name=id]:checked");
}

document.addEventListener("change", ({target}) => {
  if ("tickAll" in target.dataset) all("[name=id]").forEach((box) => box.checked = target.checked);
  if (heldContent) showContent(heldContent);
  updateFormControls();
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("main input[type=search]") ?? document.querySelector("input[type=search]");
  if (search && event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});

document.addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme")?.addEventListener("click", () => {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
  });
  // Replacing the history entry makes Back open a posted form afresh. Otherwise the browser would
  // offer to send the form again.
  const reopens = document.querySelector("[data-reopens]")?.dataset.reopens;
  if (reopens) history.replaceState(null, "", reopens);
  document.getElementById("print")?.addEventListener("click", () => print());
  document.getElementById("copy")?.addEventListener("click", () => {
    // navigator.clipboard exists only over HTTPS, so this copies a selection.
    getSelection().selectAllChildren(document.querySelector("main pre"));
    document.execCommand("copy");
  });
  showTimes(document);
  setInterval(() => showTimes(document), 5000);
  updateFormControls();
});

document.addEventListener("visibilitychange", watch);
addEventListener("pageshow", watch);
addEventListener("pagehide", () => events?.close());
