// Keeps a page current. The bot sends the whole page again whenever it changes, and only what differs is
// touched, so that focus, typed text and scroll positions stay.

import { listen } from "./stream.js";

const keyOf = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;

function patchAttributes(shown, wanted) {
  const readers = ["open", "aria-busy"];
  for (const name of new Set([...shown.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (readers.includes(name) || shown.getAttribute(name) === value) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
}

function patchChildren(shown, wanted) {
  const spare = new Map();
  for (const node of shown.childNodes) spare.set(keyOf(node), [...(spare.get(keyOf(node)) ?? []), node]);
  const pairs = [...wanted.childNodes].map((node) => [spare.get(keyOf(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  // Moving an element takes its focus and scroll position, so only text makes way.
  let place = shown.firstChild;
  for (const [old, fresh] of pairs) {
    if (old) patch(old, fresh);
    while (old instanceof Element && place instanceof Text) {
      const next = place.nextSibling;
      place.remove();
      place = next;
    }
    if (old && old === place) place = place.nextSibling;
    else shown.insertBefore(old ?? fresh, place);
  }
}

function patch(shown, wanted) {
  if (!(shown instanceof Element)) {
    if (shown.data !== wanted.data) shown.data = wanted.data;
  } else if (!shown.matches("[data-keep]") && !shown.isEqualNode(wanted)) {
    patchAttributes(shown, wanted);
    patchChildren(shown, wanted);
  }
}

function show(event) {
  const page = new DOMParser().parseFromString(JSON.parse(event.data), "text/html");
  document.title = page.title;
  patch(document.querySelector("main"), page.querySelector("main"));
}

const address = () => location.pathname + location.search;

async function leaveIfShutOut() {
  const answer = await fetch(address()).catch(() => null);
  if ([401, 404].includes(answer?.status)) location.reload();
}

listen(address, { page: show }, leaveIfShutOut);
