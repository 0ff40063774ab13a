/* Fits equations and tables to the screen, and mends some habits of the theme and of browsers. */
(() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const SMALLEST = 0.75; // an equation shrinks this far to fit, and scrolls beyond that

  function fitEquation(block) {
    const box = block.querySelector("mjx-container");
    if (!box?.clientWidth) return;
    box.style.zoom = "";
    const share = box.clientWidth / box.scrollWidth;
    if (share < 1 && share >= SMALLEST) box.style.zoom = share - 0.01;
    block.classList.toggle("mfsgd-scrolls", box.scrollWidth > box.clientWidth + 1);
  }

  // A formula within a sentence can neither break nor scroll, so it shrinks to the line's length.
  function fitFormula(span) {
    const box = span.firstElementChild;
    box.style.zoom = "";
    if (span.scrollWidth > span.clientWidth + 2) box.style.zoom = span.clientWidth / span.scrollWidth - 0.01;
  }

  // Each row of a table that is too wide becomes a card, whose entries carry their headings.
  function fitTable(table) {
    table.classList.remove("mfsgd-cards");
    if (!table.tHead || table.scrollWidth <= table.parentElement.clientWidth + 1) return;
    table.classList.add("mfsgd-cards");
    if (table.querySelector(".mfsgd-heading")) return;
    for (const cell of table.querySelectorAll("tbody td")) {
      const heading = table.tHead.rows[0].cells[cell.cellIndex];
      const copy = Object.assign(document.createElement("div"), { className: "mfsgd-heading" });
      copy.append(...heading.cloneNode(true).childNodes);
      cell.prepend(copy);
    }
  }

  addEventListener("load", async () => {
    await window.MathJax?.startup?.promise;
    await document.fonts.ready;
    // An element's width changes as the window does, and as the panel that holds it unfolds.
    const watch = (element, room, fit) => {
      let width;
      new ResizeObserver(([{ contentRect }]) => {
        if (width !== (width = contentRect.width)) requestAnimationFrame(() => fit(element));
      }).observe(room);
    };
    all("article div.math").forEach((block) => watch(block, block, fitEquation));
    all("article span.math:has(mjx-container)")
      .filter((span) => span.textContent.length > 15) // the rest fit anywhere
      .forEach((span) => watch(span, span.closest("p, li, dt, div"), fitFormula));
    all("article table.table").forEach((table) => watch(table, table.parentElement, fitTable));
    // The theme loads the search on every page, so Sphinx takes each for the search page.
    if (!document.getElementById("search-results")) SphinxHighlight.highlightSearchWords();
  });

  // On a page opened from disk a browser ignores `download`, and would show the file in its place.
  if (location.protocol === "file:") all("a[download]").forEach((link) => (link.target = "_blank"));

  // A drawer of contents closes once a section is chosen.
  document.addEventListener("click", ({ target }) => {
    target.closest("dialog a[href]")?.closest("dialog").close();
  });
})();
