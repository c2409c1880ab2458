"use strict";

// A CJK character is a word. A word keeps the space after it, so that changes do not split on bare spaces.
const WORDS = /[\u3040-\u30ff\u3400-\u9fff]\s*|[^\s\p{P}\p{S}\u3040-\u30ff\u3400-\u9fff]+\s*|[^]\s*/gu;
const SENTENCES = /[^.!?。！？\n]*[.!?。！？\n]\s*|[^]+/gu;
const MOST_PAIRS = 4e6;

/** What turns one text into another, as [kind, text] with the kinds "same", "del" and "ins". */
function difference(before, after) {
  for (const unit of [WORDS, SENTENCES]) {
    const old = before.match(unit) ?? [],
      now = after.match(unit) ?? [];
    let head = 0,
      tail = 0;
    const shorter = Math.min(old.length, now.length);
    while (head < shorter && old[head] === now[head]) head++;
    while (head + tail < shorter && old.at(-1 - tail) === now.at(-1 - tail)) tail++;
    const gone = old.slice(head, old.length - tail),
      come = now.slice(head, now.length - tail);
    if (gone.length * come.length > MOST_PAIRS) continue;
    const ends = [now.slice(0, head), now.slice(now.length - tail)].map((part) => ["same", part.join("")]);
    return [ends[0], ...aligned(gone, come), ends[1]].filter(([, text]) => text);
  }
  return [
    ["del", before],
    ["ins", after],
  ];
}

/** By the longest common subsequence. */
function aligned(old, now) {
  const width = now.length + 1,
    common = new Uint16Array((old.length + 1) * width);
  const [left, right] = [old, now].map((parts) => parts.map((part) => part.trimEnd()));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      const at = i * width + j;
      common[at] = left[i] === right[j] ? common[at + width + 1] + 1 : Math.max(common[at + width], common[at + 1]);
    }
  }
  const parts = [];
  const add = (kind, text) => (parts.at(-1)?.[0] === kind ? (parts.at(-1)[1] += text) : parts.push([kind, text]));
  for (let i = 0, j = 0; i < old.length || j < now.length;) {
    if (left[i] === right[j]) {
      add("same", now[j++]);
      i++;
    } else if (j === now.length || (i < old.length && common[(i + 1) * width + j] >= common[i * width + j + 1])) {
      add("del", old[i++]);
    } else {
      add("ins", now[j++]);
    }
  }
  return parts;
}
