// Checks that run inside a page. Each returns a list of what is wrong, as "kind: detail".
(() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const brief = (text) => text.trim().replace(/\s+/g, " ").slice(0, 90);
  const lineage = (element) => (element ? [element, ...lineage(element.parentElement)] : []);
  const styles = (element) => lineage(element).map((each) => getComputedStyle(each));

  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  function rgba(...paints) {
    pen.clearRect(0, 0, 1, 1);
    for (const paint of paints) {
      if (paint instanceof Image) pen.drawImage(paint, 0, 0);
      else (pen.fillStyle = paint), pen.fillRect(0, 0, 1, 1);
    }
    return [...pen.getImageData(0, 0, 1, 1).data].map((value) => value / 255);
  }

  // Relative luminance, and below it the ratio of contrast, as WCAG 2 defines them.
  function luminance(colour) {
    const [r, g, b] = colour.map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  }

  function contrast(...colours) {
    const lights = colours.map((colour) => luminance(colour) + 0.05);
    return Math.max(...lights) / Math.min(...lights);
  }

  // The colour behind an element: the grounds of all that holds it, painted one over another.
  const ground = (element) =>
    rgba("white", ...styles(element).map((style) => style.backgroundColor).reverse());

  // The texts of a matplotlib SVG, those of its legends included, that reach past its edge.
  function cut(svg) {
    const stage = document.body.appendChild(document.createElement("div"));
    stage.attachShadow({ mode: "open" }).innerHTML = svg.slice(svg.indexOf("<svg"));
    const edge = stage.shadowRoot.querySelector("svg").getBoundingClientRect();
    const outside = [...stage.shadowRoot.querySelectorAll("g[id^=text_]")].filter((text) => {
      const box = text.getBoundingClientRect();
      const past = [edge.left - box.left, box.right - edge.right, edge.top - box.top, box.bottom - edge.bottom];
      return box.width && Math.max(...past) > 1;
    });
    stage.remove();
    return outside.map((text) => brief(text.innerHTML.match(/<!--(.*?)-->/s)?.[1] ?? text.id));
  }

  return {
    unfold() {
      all("article details").forEach((panel) => (panel.open = true));
      all("article .toggle-hidden").forEach((panel) => panel.classList.remove("toggle-hidden"));
      return [];
    },

    async images() {
      const found = [];
      for (const image of all("img")) {
        image.loading = "eager";
        await image.decode().catch(() => found.push(`image: ${brief(image.src)}`));
        if (image.closest("article") && (!image.alt.trim() || /\.(png|svg)$/.test(image.alt)))
          found.push(`alt: ${brief(image.src)}`);
      }
      return found;
    },

    anchors() {
      const ids = all("article [id]").map((element) => element.id);
      const twice = ids.filter((id, i) => ids.indexOf(id) < i && all(`a[href="#${id}"]`).length);
      return twice.map((id) => `anchor: #${id} stands twice`);
    },

    // MathJax sets an unknown macro in red, and leaves a formula with an open brace as it is.
    maths() {
      const bad = all("mjx-merror, mjx-container [style*='color: red']");
      const found = bad.map((each) => `maths: ${brief(each.closest("mjx-container").textContent)}`);
      const raw = /\\[([]|\\[a-zA-Z]{2,}|\$\S[^$]*\$|\{(glue:\w+|numref|eq|cite:\w+|prf:ref)\}/;
      const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
      while (texts.nextNode()) {
        const { data, parentElement } = texts.currentNode;
        if (raw.test(data) && !parentElement.closest("pre, code, .sig, script, style, mjx-container"))
          found.push(`maths: ${brief(data)}`);
      }
      return found;
    },

    // What is too wide may scroll in a box of its own, but neither move the page nor be cut off.
    width() {
      const { scrollWidth, clientWidth } = document.documentElement;
      const scrolls = (element) =>
        lineage(element.parentElement).some(
          (box) => box.closest("article") && /auto|scroll/.test(getComputedStyle(box).overflowX),
        );
      const found = all("article :not(mjx-container *, svg *, pre *)")
        .filter((element) => element.getBoundingClientRect().right > clientWidth + 1)
        .filter((element) => element.checkVisibility() && !scrolls(element))
        .slice(0, 3)
        .map((element) => `width: <${element.localName}> ${brief(element.textContent)}`);
      if (scrollWidth > clientWidth) found.push(`width: the page is ${scrollWidth} px wide`);
      return found;
    },

    // Matplotlib sets a text of s points as a group of glyphs, scaled by s/100 and upside down.
    async labels() {
      const found = [];
      for (const image of all("article :is(figure, .mfsgd-shown) img, article img.mfsgd-narrow")) {
        if (!image.checkVisibility()) continue;
        const svg = image.currentSrc.endsWith(".svg") ? await (await fetch(image.currentSrc)).text() : "";
        const sizes = [...svg.matchAll(/<g [^>]*scale\(([\d.]+) -\1\)/g)].map((match) => 100 * match[1]);
        const least = (Math.min(...sizes) * image.clientWidth) / svg.match(/viewBox="0 0 (\S+)/)?.[1];
        if (!(sizes.length && least >= 11)) found.push(`labels: ${least} px in ${brief(image.currentSrc)}`);
        if (svg) found.push(...cut(svg).map((id) => `cut: ${id} of ${brief(image.currentSrc)}`));
      }
      return found;
    },

    // A table shows all its columns, and an equation that scrolls says so.
    async fitted() {
      for (let i = 0; i < 4; i++) await new Promise(requestAnimationFrame);
      const scrolls = (box) => box.scrollWidth > box.clientWidth + 1;
      return [
        ...all("article .pst-scrollable-table-container").filter(scrolls),
        ...all("article div.math:not(.mfsgd-scrolls) mjx-container").filter(scrolls),
      ].map((box) => `fit: ${brief(box.textContent)}`);
    },

    // A card names each of its entries, as the table's heading did.
    cards() {
      const heading = (cell) => cell.closest("table").tHead.rows[0].cells[cell.cellIndex].textContent;
      const named = (cell) => cell.querySelector(".mfsgd-heading")?.checkVisibility();
      return all(".mfsgd-cards tbody tr:first-child td")
        .filter((cell) => cell.checkVisibility() && heading(cell).trim() && !named(cell))
        .map((cell) => `card: ${brief(heading(cell))}`);
    },

    // The ink of a bracket reaches a pixel past its box, so a box that clips must leave it more.
    clipped() {
      return all("article div.math mjx-container > mjx-math")
        .filter((formula) => {
          const [inner, outer] = [formula, formula.parentElement].map((it) => it.getBoundingClientRect());
          const clips = getComputedStyle(formula.parentElement).overflowY !== "visible";
          return clips && inner.height && Math.min(inner.top - outer.top, outer.bottom - inner.bottom) < 1.5;
        })
        .map((formula) => `clipped: ${brief(formula.parentElement.textContent)}`);
    },

    // A phone stacks the panels, so a caption cannot point at one by its side. The paper's own
    // figures keep their sides, as in "Figure 1, left".
    captions() {
      const side = /(?:^|[.;:] )(?:left|right|top|bottom)[:,]|\((?:left|right|top|bottom)\)|\b(?:left|right|top|bottom|upper|lower)(?:-hand)? (?:panel|plot|column|row)s?\b|\b(?:on|at) the (?:left|right)[,.:;]/i;
      return all("article figcaption")
        .map((caption) => (caption.querySelector(".caption-text") ?? caption).textContent.replace(/\s+/g, " "))
        .map((text) => text.replace(/Figure \d,? \(?(left|right)\)?/g, "").trim())
        .filter((text) => side.test(text))
        .map((text) => `caption: “${text.match(side)[0]}” in ${brief(text)}`);
    },

    // A link is as easy to read as WCAG's strictest level asks.
    links() {
      const faint = (it) => contrast(rgba(getComputedStyle(it).color), ground(it)) < 7;
      return all("article a[href]:not(.headerlink)")
        .filter((link) => link.textContent.trim() && link.checkVisibility())
        .map((link) => link.querySelector("code") ?? link)
        .filter(faint)
        .slice(0, 3)
        .map((link) => `faint: ${brief(link.textContent)}`);
    },

    // The figures are drawn for a white ground. A filter would wash out their pale bands.
    dark() {
      const altered = (element) =>
        styles(element).some((style) => style.filter !== "none" || style.opacity < 1);
      const unlit = (image) => rgba(image)[3] < 1 && luminance(ground(image)) < 0.8;
      const images = all("article img").filter((image) => image.naturalWidth);
      const faint = (text) => contrast(rgba(getComputedStyle(text).fill), ground(text)) < 3;
      return [
        ...images.filter((each) => altered(each) || unlit(each)).map((each) => each.src),
        ...all("article svg text").filter(faint).map((text) => text.textContent),
      ].map((what) => `dark: ${brief(what)}`);
    },
  };
})()
