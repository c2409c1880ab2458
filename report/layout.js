// Two ways to place the nodes in view. Each sets every node's x, y and w, and says how to join a node to its parent.
// Nothing here recurses, since a tree may be thousands of levels deep.

const NODE_HEIGHT = 64,
  ROW = 74,
  MARGIN = 18,
  ORIGIN = { w: 52, h: 28 };

/** Each leaf has a row of its own, and a parent is centred on its children. */
function centre(root, shown) {
  let rows = 0;
  for (const node of shown) if (!firstChild(node)) node.row = rows++;
  for (const node of [root, ...shown].reverse()) {
    if (firstChild(node)) node.row = (node.children[0].row + node.children.at(-1).row) / 2;
  }
}

/** A parent is level with its first child, and both are as high as their columns allow. */
function pack(root, shown) {
  const free = [];
  for (const node of [root, ...shown]) {
    if (node === node.parent?.children[0]) continue;
    const line = [];
    for (let next = node; next; next = firstChild(next)) line.push(next);
    const row = Math.max(...line.map(({ depth }) => free[depth] ?? 0));
    for (const next of line) [next.row, free[next.depth]] = [row, row + 1];
  }
}

const firstChild = (node) => node.open && node.children[0];

/** Levels are columns, and `arrange` gives each node its row. */
function inColumns(root, shown, room, arrange) {
  const gap = 44,
    top = 38,
    left = MARGIN + ORIGIN.w + gap;
  const levels = shown.reduce((most, node) => Math.max(most, node.depth), 1);
  const column = Math.floor(Math.max(200, Math.min(400, (room - left + gap - 2 * MARGIN) / levels)));
  arrange(root, shown);
  for (const node of [root, ...shown]) {
    Object.assign(node, { x: left + (node.depth - 1) * column, y: top + node.row * ROW, w: column - gap });
  }
  const rows = shown.reduce((most, node) => Math.max(most, node.row + 1), 1);
  Object.assign(root, { x: MARGIN, w: ORIGIN.w });
  return {
    width: left + levels * column - gap + 2 * MARGIN,
    height: top + rows * ROW + MARGIN,
    origin: [MARGIN, root.y + (NODE_HEIGHT - ORIGIN.h) / 2],
    columns: Array.from({ length: levels }, (_, at) => left + at * column),
    edge({ parent, x, y }) {
      const start = parent.x + parent.w,
        from = parent.y + NODE_HEIGHT / 2,
        to = y + NODE_HEIGHT / 2;
      const middle = x - 16,
        bend = Math.sign(to - from) * Math.min(10, Math.abs(to - from) / 2);
      const turn = Math.abs(bend);
      return `M${start} ${from}H${middle - turn}q${turn} 0 ${turn} ${bend}V${to - bend}q0 ${bend} ${turn} ${bend}H${x}`;
    },
  };
}

/** One node a row. In a `deep` tree a last child stays below its parent, so that a long chain runs straight down. */
function inRows(root, shown, room, deep) {
  const indent = 22,
    rail = 11,
    margin = 12;
  Object.assign(root, { x: margin, y: margin + ORIGIN.h - NODE_HEIGHT });
  shown.forEach((node, row) => {
    const straight = deep && node === node.parent.children.at(-1);
    node.x = node.parent.x + (straight ? 0 : indent);
    node.y = 2 * margin + ORIGIN.h + row * ROW;
    node.w = Math.max(170, room - margin - node.x);
  });
  return {
    width: shown.reduce((most, node) => Math.max(most, node.x + node.w), 0) + margin,
    height: 2 * margin + ORIGIN.h + shown.length * ROW,
    origin: [margin, margin],
    columns: [],
    edge({ parent, x, y }) {
      const start = `M${parent.x + rail} ${parent.y + NODE_HEIGHT}`;
      return x === parent.x ? `${start}V${y}` : `${start}V${y + NODE_HEIGHT / 2 - 8}q0 8 8 8H${x}`;
    },
  };
}
