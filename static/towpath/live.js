// Live regions refresh without taking away focus, selection, ticks or scroll, and a page that can
// no longer refresh says so.
(() => {
  const FOCUSABLE = "a, button, input, [tabindex]";
  const offline = document.getElementById("offline");
  let freshAt = new Date();
  let pressed = false;

  // On a narrow screen, navigation is one row that scrolls sideways.
  for (const link of document.querySelectorAll('nav > [aria-current="page"]')) {
    const [own, row] = [link, link.parentElement].map((part) => part.getBoundingClientRect());
    link.parentElement.scrollLeft = own.left - row.left - (row.width - own.width) / 2;
  }

  // Swapping an element between press and release would swallow the click.
  addEventListener("pointerdown", () => (pressed = true));
  for (const type of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
    addEventListener(type, () => (pressed = false));
  }

  const isInUse = (region) => {
    const selection = getSelection();
    const selected = !selection.isCollapsed && selection.containsNode(region, true);
    return pressed || selected || region.querySelector("input:checked") !== null;
  };

  const scrollers = (region) => [region, ...region.querySelectorAll(".scrolls")];
  const identity = (element) =>
    element.id ||
    element.getAttribute("href") ||
    `${element.form?.getAttribute("action")} ${element.value}`;

  document.addEventListener("htmx:beforeRequest", (event) => {
    if (document.hidden) event.preventDefault();
  });

  document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
    const region = detail.target;
    if (isInUse(region)) {
      detail.shouldSwap = false;
      return;
    }
    const offsets = scrollers(region).map((element) => element.scrollLeft);
    const focused = region.contains(document.activeElement) && identity(document.activeElement);
    queueMicrotask(() => {
      const fresh = document.getElementById(region.id);
      scrollers(fresh).forEach((element, index) => (element.scrollLeft = offsets[index] ?? 0));
      [fresh, ...fresh.querySelectorAll(FOCUSABLE)]
        .find((element) => identity(element) === focused)
        ?.focus({ preventScroll: true });
    });
  });

  document.addEventListener("htmx:afterRequest", ({ detail }) => {
    if (detail.successful) freshAt = new Date();
    offline.hidden = Boolean(detail.successful);
    offline.querySelector("time").textContent = `${freshAt.toISOString().slice(11, 19)} UTC`;
  });
})();
