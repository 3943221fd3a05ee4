// Server-sent events that survive a restart of the bot.

const RETRY_MS = 1000;
const MAX_RETRY_MS = 10000;
const broken = new Set();

// `address` is asked again for each connection, so that a reader can go on from its place.
// Returns a function that connects afresh. `rejected` is called where the bot, or a proxy, answered with an error.
// A hidden tab lets go of its streams: a browser allows only six connections to one host.
export function listen(address, handlers, rejected) {
  let source, timer;
  let delay = RETRY_MS;

  function report(isBroken) {
    if (isBroken) broken.add(handlers);
    else broken.delete(handlers);
    document.getElementById("connection").hidden = broken.size === 0;
  }

  function close() {
    clearTimeout(timer);
    source?.close();
  }

  function connect() {
    close();
    if (document.hidden) return;
    source = new EventSource(address());
    for (const [name, handler] of Object.entries(handlers)) source.addEventListener(name, handler);
    source.onopen = () => {
      delay = RETRY_MS;
      report(false);
    };
    source.onerror = () => {
      if (source.readyState === EventSource.CLOSED) rejected?.();
      close();
      report(true);
      timer = setTimeout(connect, delay);
      delay = Math.min(delay * 1.5, MAX_RETRY_MS);
    };
  }

  document.addEventListener("visibilitychange", connect);
  connect();
  return connect;
}
