// The Print link loads a longer page first. The mark goes, so that a reload does not print again.
addEventListener("load", () => {
  const url = new URL(location);
  if (!url.searchParams.has("print")) return;
  url.searchParams.delete("print");
  history.replaceState(null, "", url);
  print();
});
