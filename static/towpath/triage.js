// The triage desk: a cursor over the rows, ticks, and a drawer whose address is its record's.
// Every row is a link and every action a form, so the desk also works without this.
(() => {
  const drawer = document.getElementById("drawer");
  const help = document.getElementById("keys");
  const listTitle = document.title;
  let cursor = null; // A row's id: a refresh replaces the row itself.
  let shown = null; // The row in the drawer. Closing it gives focus to the one that opened it.
  let loading = null;
  let turning = Promise.resolve();

  const rows = () => [...document.querySelectorAll("[data-row]")];
  const current = () => document.getElementById(cursor);
  const linkOf = (row) => row.querySelector("a.name");
  const tickOf = (row) => row?.querySelector("[name=pick]");
  const ticks = () => [...document.querySelectorAll("[name=pick]")];

  async function load(url, options) {
    const response = await fetch(url, options);
    if (!response.ok || response.redirected || response.headers.has("HX-Refresh")) {
      throw new Error(response.statusText);
    }
    return new DOMParser().parseFromString(await response.text(), "text/html");
  }

  function paint() {
    for (const row of rows()) row.classList.toggle("current", row.id === cursor);
    const ticked = ticks().filter((tick) => tick.checked).length;
    const bar = document.getElementById("choice");
    bar?.classList.toggle("has-ticks", ticked > 0);
    for (const count of document.querySelectorAll("[data-ticked]")) count.textContent = ticked;
    const all = document.getElementById("tick-all");
    if (all) all.checked = ticked > 0 && ticked === ticks().length;
    const own = drawer?.querySelector("[data-do=tick]");
    own?.setAttribute("aria-pressed", Boolean(tickOf(current())?.checked));
  }

  async function show(url) {
    loading?.abort();
    const { signal } = (loading = new AbortController());
    drawer.setAttribute("aria-busy", "true");
    if (!drawer.open) drawer.showModal();
    const body = drawer.querySelector(".drawer-body");
    try {
      const page = await load(url, { signal, headers: { "HX-Request": "true" } });
      body.replaceChildren(...page.body.children);
    } catch {
      // The whole page says what is wrong: a session that ended, or a server that is down.
      if (!signal.aborted) location.reload();
      return;
    }
    // An action on this record then leads back to this list.
    const criteria = [...document.querySelectorAll("#choice [type=hidden]")];
    for (const link of body.querySelectorAll("header a[href*=pick]")) {
      const pick = new URL(link.href).searchParams.get("pick");
      const list = criteria.map(({ name, value }) => [name, value]);
      link.search = new URLSearchParams([...list, ["ticked", "1"], ["pick", pick]]);
    }
    document.title = `${body.querySelector("h2").textContent.trim()} · Towpath`;
    drawer.removeAttribute("aria-busy");
    body.scrollTop = 0;
    body.focus();
  }

  // The drawer is one step in the history, however many records it steps through.
  function open(row) {
    const url = linkOf(row).href;
    cursor = shown = row.id;
    history[drawer.open ? "replaceState" : "pushState"]({ row: row.id }, "", url);
    paint();
    show(url);
  }

  // Past the last row, the next page joins this one, so that ticks and place are kept.
  async function extend(direction) {
    const link = document.querySelector(`.pager [rel=${direction > 0 ? "next" : "prev"}]`);
    if (!link) return;
    document.querySelector("[data-live]")?.remove();
    const page = await load(link.href);
    const more = [...page.querySelectorAll("[data-row]")];
    const fresh = more.filter((row) => !document.getElementById(row.id));
    rows()[0].parentElement[direction > 0 ? "append" : "prepend"](...fresh);
    const further = page.querySelector(`.pager [rel=${link.rel}]`);
    further ? link.replaceWith(further) : link.remove();
  }

  async function move(direction) {
    const next = () => rows()[current() ? rows().indexOf(current()) + direction : 0];
    if (!next()) await extend(direction);
    const row = next();
    if (!row) return;
    cursor = row.id;
    drawer?.open ? open(row) : linkOf(row).focus({ preventScroll: true });
    row.scrollIntoView({ block: "nearest" });
    paint();
  }

  const step = (direction) => {
    turning = turning.then(() => move(direction)).catch(() => location.reload());
  };

  const deeds = {
    next: () => step(1),
    previous: () => step(-1),
    close: () => drawer.close(),
    help: () => (help.open ? help.close() : help.showModal()),
    untick: () => ticks().forEach((tick) => (tick.checked = false)),
    tick() {
      turning = turning.then(() => {
        const tick = tickOf(current());
        if (tick) tick.checked = !tick.checked;
        paint();
      });
    },
    search() {
      drawer?.close();
      document.getElementById("search")?.select();
    },
  };
  const KEYS = { j: "next", k: "previous", x: "tick", "/": "search", "?": "help" };
  const ARROWS = { ArrowDown: "next", ArrowUp: "previous" };
  const DRAWER_ARROWS = { ArrowRight: "next", ArrowLeft: "previous" };

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input:not([type=checkbox]), select, textarea")) {
      if (event.key === "Escape") event.target.blur();
      return;
    }
    if (help.open && event.key !== "?") return;
    // In the drawer, up and down are left to scroll the record.
    const arrows = drawer?.open ? DRAWER_ARROWS : rows().length ? ARROWS : {};
    const deed = deeds[KEYS[event.key] ?? arrows[event.key]];
    const scope = drawer?.open ? drawer : document;
    const button = [...scope.querySelectorAll("[aria-keyshortcuts]")].find(
      (candidate) => candidate.getAttribute("aria-keyshortcuts") === event.key,
    );
    if (!deed && !button) return;
    event.preventDefault();
    if (deed) deed();
    // While it loads, the drawer still holds the buttons of the record before.
    else if (!drawer?.hasAttribute("aria-busy")) button.click();
  });

  document.addEventListener("click", (event) => {
    const { target } = event;
    const row = target.closest("[data-row]");
    const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey);
    if (target.matches("dialog")) target.close();
    deeds[target.closest("[data-do]")?.dataset.do]?.();
    if (target.id === "tick-all") ticks().forEach((tick) => (tick.checked = target.checked));
    if (row && isPlain) {
      const isBare = !target.closest("a, .tick") && getSelection().isCollapsed;
      if (isBare) linkOf(row).click();
      if (target.closest("a") === linkOf(row) && row.dataset.row === "record") {
        event.preventDefault();
        open(row);
      }
    }
    paint();
  });

  document.addEventListener("focusin", ({ target }) => {
    const row = target.closest("[data-row]");
    if (row && !drawer?.open) cursor = row.id;
    paint();
  });

  drawer?.addEventListener("close", () => {
    if (drawer.open) return;
    loading?.abort();
    drawer.removeAttribute("aria-busy");
    drawer.querySelector(".drawer-body").replaceChildren();
    document.title = listTitle;
    cursor = shown;
    if (history.state?.row) history.back();
    if (current() && document.activeElement.id !== "search") linkOf(current()).focus();
  });

  const loadedPath = location.pathname;
  addEventListener("popstate", ({ state }) => {
    if (!drawer) {
      // A reload made the drawer's address a page of its own, and the list is gone.
      if (location.pathname !== loadedPath) location.reload();
    } else if (state?.row) {
      cursor = shown = state.row;
      show(location.href);
    } else {
      drawer.close();
    }
  });

  // The list holds still behind the drawer.
  document.addEventListener("htmx:beforeRequest", (event) => {
    if (drawer?.open) event.preventDefault();
  });
  document.addEventListener("htmx:oobAfterSwap", paint);
  addEventListener("pageshow", paint);

  document.addEventListener("formdata", ({ formData }) => {
    if (formData.has("pick")) formData.set("ticked", "1");
  });

  // Empty fields would crowd the address.
  document.querySelector(".finder")?.addEventListener("formdata", ({ formData }) => {
    for (const [name, value] of [...formData]) if (!value) formData.delete(name);
  });
})();
