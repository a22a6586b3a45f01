// Paper cannot be unfolded, so what is folded is opened for printing.
(() => {
  let folded = [];
  addEventListener("beforeprint", () => {
    folded = [...document.querySelectorAll("main details:not([open])")];
    for (const details of folded) details.open = true;
  });
  addEventListener("afterprint", () => {
    for (const details of folded) details.open = false;
  });
  document.querySelector("[data-print]")?.addEventListener("click", () => print());
})();
