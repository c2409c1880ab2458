// What turns one list of pieces into another, by Myers' algorithm.

const MOST_EDITS = 2000;

/** Runs of { same } and of { gone, come }, each a list of pieces. Pieces are equal if their keys are. */
function difference(before, after, key = (piece) => piece) {
  const runs = [];
  let [i, j] = [0, 0];
  for (const [x, y] of [...matches(before.map(key), after.map(key)), [before.length, after.length]]) {
    if (x > i || y > j) runs.push({ gone: before.slice(i, x), come: after.slice(j, y) });
    if (y < after.length) runs.at(-1)?.same ? runs.at(-1).same.push(after[y]) : runs.push({ same: [after[y]] });
    [i, j] = [x + 1, y + 1];
  }
  return runs;
}

/** The pairs of places in a longest common subsequence. There are none if the lists are too far apart to search. */
function matches(old, now) {
  // rounds[d][k + d] is how far into `old` a path with d edits gets on the diagonal k.
  const rounds = [];
  const from = (d, k) => {
    const last = rounds[d - 1],
      down = k === -d || (k !== d && last[k + d - 2] < last[k + d]);
    return down ? [k + 1, last[k + d]] : [k - 1, last[k + d - 2] + 1];
  };
  for (let d = 0; d <= MOST_EDITS; d++) {
    const reach = new Int32Array(2 * d + 1);
    rounds.push(reach);
    for (let k = -d; k <= d; k += 2) {
      let x = d ? from(d, k)[1] : 0;
      while (x < old.length && x - k < now.length && old[x] === now[x - k]) x++;
      reach[k + d] = x;
      if (x !== old.length || x - k !== now.length) continue;
      const pairs = [];
      for (; d >= 0; d--) {
        const [earlier, start] = d ? from(d, k) : [0, 0];
        for (let at = rounds[d][k + d] - 1; at >= start; at--) pairs.push([at, at - k]);
        k = earlier;
      }
      return pairs.reverse();
    }
  }
  return [];
}
