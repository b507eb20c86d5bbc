// Keeps the page current by fetching it again, and marks it as stale as soon as that fails.
const EVERY_MS = 2000;
const PATIENCE_MS = 8000;
let answered = Date.now();

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const focused = document.activeElement.getAttribute("href");
  for (const id of ["clock", "content", "health"]) {
    document.getElementById(id).replaceWith(fresh.getElementById(id));
  }
  [...document.links].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
  document.title = fresh.title;
  answered = Date.now();
}

function markOffline(offline) {
  document.body.classList.toggle("offline", offline);
  if (offline) document.title = document.getElementById("offline").textContent;
}

async function keepCurrent() {
  for (;;) {
    await new Promise((wake) => setTimeout(wake, EVERY_MS));
    // A tab in the background only needs its title kept up.
    if (document.hidden && Date.now() - answered < PATIENCE_MS) continue;
    await refresh().then(() => markOffline(false), () => markOffline(true));
  }
}

keepCurrent();
