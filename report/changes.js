// Shows what a revision changed: code by its lines and prose by its sentences, with what stayed the same folded.

const LINES = /[^\n]*\n|[^\n]+/g;
const SENTENCES = /[^\n]*?(?:[.!?]+["'”’)]*(?:[ \t]+|(?=\n))|[。！？；]+[”’」）]*|(?=\n)|$)\n*/gu;
// A CJK character is a word, and so is an indent.
const WORDS = /\s+|[\u3040-\u30ff\u3400-\u9fff]|[^\s\p{P}\p{S}\u3040-\u30ff\u3400-\u9fff]+|[^]/gu;
const MOST_MARKS = 24;

/** A candidate's pieces, each { text, code }. A fence is left out, so that adding one changes no line. */
function piecesOf(candidate, exact) {
  return [...candidate.children].flatMap((part) => {
    const code = part.classList.contains("code"),
      text = part.textContent.replace(/\n?$/, "\n");
    const found = part.hidden ? [] : text.match(code || exact ? LINES : SENTENCES);
    return found.filter(Boolean).map((text) => ({ text, code }));
  });
}

function changesBetween(before, after) {
  let runs;
  // Spacing in prose is compared only if nothing else has changed.
  for (const exact of [false, true]) {
    const key = ({ text, code }) => (code || exact ? text : text.trimEnd());
    runs = difference(piecesOf(before, exact), piecesOf(after, exact), key);
    if (runs.some((run) => !run.same)) break;
  }
  if (runs.every((run) => run.same)) return make("p", "quiet", "Only fences or blank lines at its ends differ.");
  const words = new Map(runs.filter((run) => !run.same).map((run) => [run, changedWords(run)]));
  // Many small marks in prose cannot be read, so then whole sentences are marked.
  const inProse = [...words].filter(([run]) => !run.come[0]?.code);
  if (inProse.flatMap(([, marks]) => marks?.filter((mark) => !mark.same) ?? []).length > MOST_MARKS / 2)
    for (const [run] of inProse) words.delete(run);
  const shown = runs.flatMap((run, at) =>
    run.same ? unchanged(run.same, at > 0, at < runs.length - 1) : changed(run, words.get(run)),
  );
  return make("div", "difference", ...shown);
}

const joined = (pieces) => pieces.map(({ text }) => text).join("");

/** The differences in words, or nothing if the two sides have too little in common for that to help. */
function changedWords({ gone, come }) {
  if (!gone.length || !come.length) return null;
  const [old, now] = [gone, come].map((pieces) => joined(pieces).replace(/\n$/, ""));
  const runs = [];
  for (const run of difference(old.match(WORDS) ?? [], now.match(WORDS) ?? [])) {
    const [last, gap] = runs.slice(-2);
    // A space or a letter that two changes have between them is no reason to mark them apart.
    if (run.same || !gap?.same || gap.same.join("").length > 1 || last.same) runs.push(run);
    else {
      runs.pop();
      last.gone.push(...gap.same, ...run.gone);
      last.come.push(...gap.same, ...run.come);
    }
  }
  const kept = runs.reduce((sum, run) => sum + (run.same?.join("").length ?? 0), 0),
    marks = runs.filter((run) => !run.same).length;
  const few = marks <= 3 * Math.max(gone.length, come.length);
  return few && kept >= 0.4 * Math.min(old.length, now.length) ? runs : null;
}

/** Rows of one kind, one for each stretch of code or of prose. */
function rows(kind, pieces, fill = (text) => [text]) {
  const stretches = [];
  for (const piece of pieces)
    stretches.at(-1)?.[0].code === piece.code ? stretches.at(-1).push(piece) : stretches.push([piece]);
  return stretches.map((stretch) => row(kind, stretch[0].code, fill(joined(stretch))));
}

function row(kind, code, children) {
  return Object.assign(make("div", `row ${kind}${code ? " mono" : ""}`, ...children), { dir: code ? "ltr" : "auto" });
}

function changed(run, words) {
  const sides = [
    ["gone", "del"],
    ["come", "ins"],
  ].flatMap(([side, name]) => {
    const marked = (text) => make(name, text.trim() ? "" : "space", text);
    if (!words) return rows(`${side} all`, run[side], (text) => [marked(text.trim() ? text.replace(/\n+$/, "") : text)]);
    const parts = words.filter((part) => (part.same ?? part[side]).length);
    return row(
      side,
      run[side].some(({ code }) => code),
      parts.map((part) => (part.same ? part.same.join("") : marked(part[side].join("")))),
    );
  });
  // A rewritten passage is easier to compare beside the old one than below it.
  const rewritten = sides.length === 2 && !words && run.gone.length && run.come.length && !run.come[0].code;
  return make("div", rewritten && joined(run.come).length > 200 ? "change abreast" : "change", ...sides);
}

function unchanged(pieces, afterChange, beforeChange) {
  const context = (piece) => (piece.code ? 3 : 1);
  const head = afterChange ? context(pieces[0]) : 0,
    end = pieces.length - (beforeChange ? context(pieces.at(-1)) : 0);
  if (end - head < 3) return rows("same", pieces);
  const hidden = pieces.slice(head, end),
    noun = hidden.some(({ code }) => code) ? "lines" : "sentences";
  const fold = make("details", "", make("summary", "", `${hidden.length} unchanged ${noun}`), ...rows("same", hidden));
  return [...rows("same", pieces.slice(0, head)), fold, ...rows("same", pieces.slice(end))];
}
