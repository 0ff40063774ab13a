/* What a reader keeps of the live figure: its picture and its numbers, made in the page. */
const mfsgdSave = (() => {
  "use strict";

  const SVG = "http://www.w3.org/2000/svg";
  const PAINT = `fill fill-opacity stroke stroke-width stroke-opacity stroke-dasharray stroke-linecap
    stroke-linejoin font-family font-size font-weight`.split(/\s+/);

  function offer(name, type, text) {
    const href = URL.createObjectURL(new Blob([text], { type }));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  /** The panels and their key as they are on the screen, under a line that gives the settings. */
  function picture(name, view, settings) {
    const frame = view.getBoundingClientRect(), { color, backgroundColor } = getComputedStyle(view);
    const add = (parent, tag, attributes, textContent = "") => {
      const node = Object.assign(document.createElementNS(SVG, tag), { textContent });
      for (const entry of Object.entries(attributes)) node.setAttribute(...entry);
      return parent.appendChild(node);
    };
    const size = { width: Math.ceil(frame.width) + 16, height: Math.ceil(frame.height) + 36 };
    const whole = add(new DocumentFragment(), "svg", size);
    const font = { fill: color, "font-family": "sans-serif", "font-size": 11 };
    const place = (box) => ({ x: box.x - frame.x + 8, y: box.y - frame.y + 28 });
    add(whole, "rect", { ...size, fill: backgroundColor });
    add(whole, "text", { x: 8, y: 16, ...font }, settings);
    for (const drawn of view.querySelectorAll("svg:not(svg svg)")) {
      if (!drawn.getClientRects().length) continue;
      const copy = whole.appendChild(drawn.cloneNode(true)), copies = copy.querySelectorAll("*");
      for (const entry of Object.entries(place(drawn.getBoundingClientRect()))) copy.setAttribute(...entry);
      drawn.querySelectorAll("*").forEach((node, i) => {
        const style = getComputedStyle(node); // the file has no style sheet
        for (const each of PAINT) copies[i].setAttribute(each, style.getPropertyValue(each));
      });
    }
    for (const words of view.querySelectorAll(".keys span")) {
      const { x, y } = place(words.getBoundingClientRect());
      if (words.getClientRects().length) add(whole, "text", { x, y: y + 13, ...font }, words.textContent);
    }
    offer(`${name}.svg`, "image/svg+xml", new XMLSerializer().serializeToString(whole));
  }

  /** A table, given its rows as objects with the same keys. */
  function numbers(name, rows) {
    const lines = [Object.keys(rows[0]), ...rows.map(Object.values)];
    offer(`${name}.csv`, "text/csv", lines.map((line) => `${line.join(",")}\n`).join(""));
  }

  return { picture, numbers };
})();
