// An empty parameter means "without that label", so a field that was left empty must not be sent.
addEventListener("formdata", ({ target, formData }) => {
  for (const field of target.querySelectorAll("input:not([type=hidden])")) if (!field.value) formData.delete(field.name);
}, true);

/** Keeps the part of the page that is marked `data-live` as the server has it now, for as long as the server marks it. */
async function follow() {
  const INTERVAL = 2000;
  let [known, heardAt] = [null, new Date()];
  const status = element(document.querySelector("main"), "p");
  Object.assign(status, { className: "verdict", role: "status", hidden: true });
  status.parentElement.prepend(status);
  for (let part; (part = document.querySelector("[data-live]")); ) {
    await new Promise((resolve) => setTimeout(resolve, INTERVAL));
    if (document.hidden) continue;
    try {
      // The address may hold a password, which `fetch` refuses; the browser sends it all the same.
      const reply = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(30_000) });
      const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById(part.id);
      if (fresh.outerHTML !== known && getSelection().isCollapsed) {
        known = fresh.outerHTML;
        replace(part, fresh);
      }
      [status.hidden, heardAt] = [true, new Date()];
    } catch {
      status.textContent = `This page is as of ${heardAt.toISOString().slice(11, 19)} UTC. The server has not given a newer one since.`;
      status.hidden = false;
    }
  }
}

/** Whoever is on a link, or has opened something, keeps their place. */
function replace(part, fresh) {
  const focused = part.contains(document.activeElement) && document.activeElement.getAttribute("href");
  const folds = fresh.querySelectorAll("details");
  part.querySelectorAll("details").forEach((fold, at) => folds[at]?.toggleAttribute("open", fold.open));
  part.replaceWith(fresh);
  [...fresh.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

follow();
