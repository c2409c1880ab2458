// An evaluation holds a run for each task and arm, so a run is set up only when it is first shown.
function setUpShown() {
  const run = document.getElementById(location.hash.slice(1))?.closest(".run");
  const scope = document.querySelector(".overview") ? run : document;
  if (scope) addCopyButtons(scope);
  for (const outline of scope?.querySelectorAll(".outline") ?? []) new TreeView(outline.parentElement);
  for (const strip of scope?.querySelectorAll(".strip") ?? []) makeOneTabStop(strip);
}

function makeOneTabStop(strip) {
  const links = [...strip.querySelectorAll("a")];
  const stopAt = (stop) => links.forEach((link) => (link.tabIndex = link === stop ? 0 : -1));
  stopAt(links[0]);
  strip.onkeydown = (event) => {
    const at = links.indexOf(event.target),
      row = links.filter((link) => link.offsetTop === links[0].offsetTop).length;
    const moves = {
      ArrowLeft: at - 1,
      ArrowRight: at + 1,
      ArrowUp: at - row,
      ArrowDown: at + row,
      Home: 0,
      End: links.length - 1,
    };
    const next = links[moves[event.key]];
    if (!next || event.altKey || event.metaKey) return;
    event.preventDefault();
    stopAt(next);
    next.focus();
  };
}

addEventListener("hashchange", setUpShown);
setUpShown();
