// The definition's form. The server decides what applies; this marks the fields in place, so that
// none is replaced while someone types in it.
(() => {
  const editor = document.getElementById("editor");
  const beside = document.getElementById("beside");

  const mark = () => {
    const state = JSON.parse(document.getElementById("editor-state").textContent);
    for (const box of editor.querySelectorAll("[data-path]")) {
      const { path } = box.dataset;
      const control = box.querySelector("input, select");
      const isNeeded = box.contains(document.activeElement) || control.matches(".is-invalid");
      const fallback = state.defaults[path];
      box.hidden = state.hidden.includes(path) && !isNeeded;
      box.classList.toggle("is-assumed", state.assumed.includes(path));
      if (control.matches("input")) control.placeholder = fallback ?? "";
      else if (!control.required && control.options[0]?.value === "") {
        control.options[0].text = fallback ? `Default: ${fallback}` : "Not stated";
      }
    }
  };

  const reveal = (hash) => {
    const target = document.getElementById(hash.slice(1));
    target?.closest("[hidden]")?.removeAttribute("hidden");
    target?.closest("details")?.setAttribute("open", "");
    target?.focus();
  };

  editor.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    const suggestion = event.target.closest("[data-fills]");
    if (link) {
      event.preventDefault();
      reveal(link.hash);
    } else if (suggestion) {
      const field = document.getElementById(suggestion.dataset.fills);
      field.value = suggestion.value;
      field.focus();
      field.dispatchEvent(new Event("input", { bubbles: true }));
    }
  });

  let before;
  beside.addEventListener("htmx:beforeSwap", () => {
    const answering = beside.contains(document.activeElement) && document.activeElement;
    before = {
      open: [...beside.querySelectorAll("details[open]")].map((details) => details.id),
      scroll: beside.scrollTop,
      answering,
      top: answering && answering.getBoundingClientRect().top,
    };
  });
  beside.addEventListener("htmx:afterSwap", () => {
    for (const id of before.open) document.getElementById(id)?.setAttribute("open", "");
    beside.scrollTop = before.scroll;
    // Items above may have come or gone: what is being answered stays under the hand.
    if (before.answering?.isConnected) {
      const scroller = beside.scrollHeight > beside.clientHeight ? beside : window;
      scroller.scrollBy({
        top: before.answering.getBoundingClientRect().top - before.top,
        behavior: "instant",
      });
    }
    mark();
  });

  mark();
  reveal(location.hash);
})();
