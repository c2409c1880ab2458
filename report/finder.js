// The search box of a tree. It looks through all that a node holds, and marks the match where it stands.

const SEARCHED = ".text:not(.text .text)";

class Finder {
  constructor(tree) {
    Object.assign(this, { tree, found: [], at: 0, pattern: null, count: make("output") });
    const label = "Find text or #id";
    this.box = Object.assign(make("input"), { type: "search", placeholder: label, ariaLabel: label });
    this.box.oninput = () => this.find(this.box.value);
    this.box.onkeydown = (event) => {
      if (event.key !== "Enter" || event.isComposing || !this.found.length) return;
      this.at = (this.at + (event.shiftKey ? this.found.length - 1 : 1)) % this.found.length;
      this.show();
    };
  }

  find(wanted) {
    const literal = wanted.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+");
    this.pattern = wanted.trim() ? new RegExp(literal, "giu") : null;
    for (const node of this.tree.nodes) {
      node.contents ??= [...node.source.lastChild.querySelectorAll(SEARCHED)].map((part) => part.textContent).join("\0");
      node.match = this.pattern && node.contents.matchAll(this.pattern).next().value;
      node.found = Boolean(node.match) || wanted === `#${node.id}`;
      if (node.item) this.decorate(node);
    }
    this.found = this.tree.nodes.filter((node) => node.found);
    this.at = Math.max(0, this.found.map((node) => `#${node.id}`).indexOf(wanted));
    this.show();
  }

  show() {
    const { found, at, tree } = this;
    this.count.value = !this.pattern ? "" : found.length ? `${at + 1} of ${found.length}` : "No match";
    tree.select(found[at] ?? tree.selected, false);
    if (!found.length) return;
    for (const shown of [found[at].item, tree.panel.querySelector("mark")]) shown?.scrollIntoView({ block: "nearest" });
  }

  /** A node that matches shows the words around the match in place of its own. */
  decorate(node) {
    node.item.classList.toggle("found", Boolean(node.found));
    const start = node.item.querySelector(".start");
    if (!node.match) return start.replaceChildren(node.source.querySelector(".start").textContent);
    const { 0: words, index, input } = node.match;
    const before = input.slice(Math.max(0, index - 16), index).split("\0").pop(),
      after = input.slice(index + words.length, index + words.length + 100).split("\0")[0];
    start.replaceChildren(before.length < 16 ? before : `…${before}`, make("mark", "", words), after);
  }

  /** Wraps each match in a node's details, even one that runs across several elements. */
  mark(body) {
    for (const part of this.pattern ? body.querySelectorAll(SEARCHED) : []) {
      const spans = [...part.textContent.matchAll(this.pattern)].slice(0, 200).map((m) => [m.index, m.index + m[0].length]);
      const walker = document.createTreeWalker(part, NodeFilter.SHOW_TEXT),
        texts = [];
      for (let offset = 0; walker.nextNode(); offset += walker.currentNode.length) texts.push([walker.currentNode, offset]);
      for (const [text, offset] of texts) {
        const inside = spans.filter(([start, end]) => start < offset + text.length && end > offset);
        for (const [start, end] of inside.reverse()) {
          const range = new Range();
          range.setStart(text, Math.max(0, start - offset));
          range.setEnd(text, Math.min(text.length, end - offset));
          range.surroundContents(make("mark"));
        }
      }
    }
  }
}
