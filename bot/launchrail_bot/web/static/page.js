// What every page shares: forms that keep their text when refused, keyboard shortcuts, and local times.

const NOTICE_MS = 4000;
const PROBLEM_MS = 12000;
let toastTimer;

function toast(text, isProblem) {
  const box = document.getElementById("toast");
  Object.assign(box, { textContent: text, hidden: false, className: isProblem ? "bad" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), isProblem ? PROBLEM_MS : NOTICE_MS);
}

async function send(form, submitter) {
  const body = new URLSearchParams(new FormData(form, submitter));
  const response = await fetch(form.getAttribute("action"), { method: "POST", body, headers: { Accept: "application/json" } });
  const answer = await response.json();
  if (!response.ok) return toast(answer.detail, true);
  // What was typed while the request was on its way stays.
  for (const field of form.querySelectorAll("textarea")) if (field.value === body.get(field.name)) field.value = "";
  if (answer.message) toast(answer.message, false);
  const staysCurrent = document.querySelector("[data-live]") && answer.location === location.pathname;
  if (!staysCurrent) location.assign(answer.location);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches("[data-send]")) return;
  event.preventDefault();
  if (form.ariaBusy === "true" || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.ariaBusy = "true";
  try {
    await send(form, event.submitter);
  } catch {
    toast("Launchrail did not answer. Your text is still here; try again in a moment.", true);
  } finally {
    form.ariaBusy = null;
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.matches(".filters select")) target.form.requestSubmit();
});

function moveInList(step) {
  const entries = [...document.querySelectorAll("a.entry")];
  entries[Math.max(entries.indexOf(document.activeElement) + step, 0)]?.focus();
}

function whileTyping(event) {
  const field = event.target;
  const sends = event.ctrlKey || event.metaKey || (field.matches("[data-enter-sends]") && !event.shiftKey);
  if (event.key === "Enter" && sends) {
    event.preventDefault();
    field.form.requestSubmit();
  } else if (event.key === "Escape" && !event.defaultPrevented) {
    field.blur();
  }
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (event.target.matches("input, textarea, select")) return whileTyping(event);
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "j" || event.key === "k") return moveInList(event.key === "j" ? 1 : -1);
  const target = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!target) return;
  event.preventDefault();
  if (target.matches("input, textarea")) target.focus();
  else target.click();
});

document.addEventListener("mouseover", ({ target }) => {
  if (target.matches("time")) target.title = new Date(target.dateTime).toLocaleString();
});
