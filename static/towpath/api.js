// The API reference. It sends only reads: a write from here would skip the pages' previews.
"use strict";

{
  const root = document.documentElement;
  const reference = document.getElementById("reference");
  const followTheme = () => root.classList.toggle("dark-mode", root.dataset.bsTheme === "dark");

  followTheme();
  new MutationObserver(followTheme).observe(root, { attributeFilter: ["data-bs-theme"] });
  SwaggerUIBundle({
    domNode: reference,
    url: reference.dataset.schema,
    defaultModelsExpandDepth: -1,
    docExpansion: "none",
    filter: true,
    supportedSubmitMethods: ["get"],
    validatorUrl: null,
  });
}
