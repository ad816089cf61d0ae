// Live updates and small comforts. Every page and form also works without this.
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

// Changes only what differs, so that focus, ticks, open folds and selected text stay. A keyed row is never reused for
// another, or a tick would pass to the wrong operation.
function morph(old, fresh) {
  const spare = Map.groupBy(old.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(keyOf(node))?.shift(), node]);
  [...spare.values()].flat().forEach((node) => node.remove());
  let next = old.firstChild;
  for (const [kept, node] of pairs) {
    // An element loses the focus when it is moved, so text that is in its way is moved instead, in its own turn.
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

let events;

function say(state, text) {
  Object.assign(document.getElementById("liveness"), {className: state, textContent: text});
}

// A browser has only six connections to a server, so a hidden tab gives its own back.
function watch() {
  const main = document.querySelector("main[data-live]");
  events?.close();
  if (!main || document.hidden) return;
  const source = events = new EventSource(location.href);
  source.addEventListener("content", (event) => {
    const fresh = Object.assign(document.createElement("template"), {innerHTML: JSON.parse(event.data)}).content;
    showTimes(fresh);
    morph(main, fresh);
    showChoices();
    say("live", "Live");
  });
  source.addEventListener("stale", (event) => say("stale", `Not live. ${JSON.parse(event.data)}`));
  source.addEventListener("signed-out", () => location.reload());
  source.addEventListener("error", () => {
    say("stale", "Not live. Reconnecting…");
    // The browser itself gives up when a proxy answers with an error.
    if (source.readyState === EventSource.CLOSED) setTimeout(() => source === events && watch(), 3000);
  });
}

// Forms

function showChoices() {
  for (const field of all("[data-when]")) {
    field.hidden = field.closest("form").elements[field.dataset.when].value !== field.dataset.is;
  }
  for (const button of all("[data-needs-tick]")) button.disabled = !document.querySelector("[name=id]:checked");
}

document.addEventListener("change", ({target}) => {
  if ("tickAll" in target.dataset) all("[name=id]").forEach((box) => box.checked = target.checked);
  showChoices();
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
  // Going back to a form that was answered opens it afresh, where the browser would offer to send it again.
  if (document.querySelector("[data-reopens]")) history.replaceState(null, "", location.href);
  document.getElementById("print")?.addEventListener("click", () => print());
  document.getElementById("copy")?.addEventListener("click", () => {
    // The clipboard's own API is there only over HTTPS.
    getSelection().selectAllChildren(document.querySelector("main pre"));
    document.execCommand("copy");
  });
  showTimes(document);
  setInterval(() => showTimes(document), 5000);
  showChoices();
});

document.addEventListener("visibilitychange", watch);
addEventListener("pageshow", watch);
addEventListener("pagehide", () => events?.close());
