// The live terminal. It opens at the end of the log, and keeps only the newest lines in the page.

import { listen } from "./stream.js";

const TAIL_BYTES = 128 * 1024;
const MAX_LINES = 2000;
const MAX_CHARACTERS = 200_000;
const DRAW_MS = 60;

// Terminal escape sequences, control characters, and marks that reorder text.
const UNPRINTABLE = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

const screen = document.getElementById("screen");
const earlier = document.getElementById("earlier");
let position = -TAIL_BYTES;
let pending = "";
let openLine = ""; // as it arrived, since an escape sequence can be split between two events
let drawing = false;

function receive(event) {
  const part = JSON.parse(event.data);
  if (position < 0 && part.start > 0) earlier.hidden = false;
  position = part.position;
  pending += part.text;
  if (!drawing) setTimeout(draw, DRAW_MS);
  drawing = true;
}

function lineOf(text) {
  const line = document.createElement("div");
  line.textContent = text.replace(/\r+(?=[^\r])/g, "\n").replace(UNPRINTABLE, "");
  if (/^(──|●) /.test(text)) line.className = "step";
  if (text.startsWith("$ ")) line.className = "command";
  return line;
}

function trim() {
  let characters = screen.textContent.length;
  while (screen.childElementCount > MAX_LINES || (characters > MAX_CHARACTERS && screen.childElementCount > 1)) {
    characters -= screen.firstChild.textContent.length;
    screen.firstChild.remove();
    earlier.hidden = false;
  }
}

function draw() {
  const following = screen.scrollHeight - screen.scrollTop - screen.clientHeight < 40;
  const text = openLine + pending;
  const lines = text.slice(-MAX_CHARACTERS).split("\n");
  if (text.length > MAX_CHARACTERS || lines.length > MAX_LINES) {
    screen.replaceChildren();
    earlier.hidden = false;
  }
  screen.lastChild?.remove();
  screen.append(...lines.slice(-MAX_LINES).map(lineOf));
  [openLine, pending, drawing] = [lines.at(-1), "", false];
  trim();
  if (following) screen.scrollTop = screen.scrollHeight;
}

function interruptOnEscape(event) {
  const inTerminal = event.target === document.body || event.target.closest(".terminal");
  const form = document.getElementById("interrupt");
  if (event.key !== "Escape" || event.isComposing || event.repeat || !inTerminal || !form) return;
  if (document.querySelector(":popover-open")) return;
  event.preventDefault();
  form.requestSubmit();
}

document.addEventListener("keydown", interruptOnEscape, { capture: true });
listen(() => `${screen.dataset.events}?position=${position}`, { log: receive });
