/* The figure that trains in the page: its controls, its address, its worker and its clock. The
   task, the limit and the bands come from chapters/explore.ipynb: the page solves nothing.
   A setting is kept as the word that stands in the address. */
(() => {
  "use strict";

  const Z = 1.959964, SEEDS = 2 ** 32, FILM = 5000; // the film lasts so many milliseconds
  const CHOICES = { N: "Width <i>N</i>", batch_size: "Batch <i>|B|</i>", beta: "Noise <i>β</i>" };
  const OPENING = "Your browser trains these networks. Each neuron moves at random, yet "
    + "together they follow a limit that was solved beforehand.";
  // `pick` takes the words on offer, in increasing order.
  const LESSONS = [{
    name: "Wider networks",
    pick: ({ N, batch_size }) => ({ N: N.at(-1), batch_size: batch_size[0], beta: "1" }),
    watch: "Wider networks gather on the limit. Now lower N: the curves scatter, and the theorem’s "
      + "band holds fewer of them.",
  }, {
    name: "Larger batches",
    pick: ({ N, batch_size }) => ({ N: N.at(-2), batch_size: batch_size.at(-1), beta: "1" }),
    watch: "A larger batch narrows the magnified band, down to a floor that the random start sets. "
      + "Now lower |B|, and see it widen.",
  }, {
    name: "Noise at β\u00a0=\u00a03/4",
    pick: ({ N, batch_size }) => ({ N: N.at(-2), batch_size: batch_size[0], beta: "0.75" }),
    watch: "This noise moves the centre of the magnified curves. Now raise N: the shift stays. "
      + "At β = 1 it fades, and below 3/4 it grows.",
  }];

  /** Read a number as the command line does: 0.75, 3/4, 1e3, inf. */
  function number(typed) {
    const [top, bottom = "1", ...more] = typed.trim().replace(/^(\.?inf(inity)?|∞)$/i, "Infinity").split("/");
    return top && bottom && !more.length ? top / bottom : NaN;
  }
  const shown = (word) => ({ inf: "none", 0.75: "3/4" })[word] ?? `${Number(Number(word).toPrecision(6))}`;
  const pairs = (flat) => Array.from({ length: flat.length / 2 }, (_, i) => [flat[2 * i], flat[2 * i + 1]]);
  const duration = (s) => (s < 90 ? `${Math.ceil(s)} s` : `${Math.round(s / 60)} min`);

  /** A row for a moment between two of the times, in proportion. */
  function between(rows, moment) {
    const k = Math.min(Math.floor(moment), rows.length - 2);
    return rows[k].map((value, i) => value + (moment - k) * (rows[k + 1][i] - value));
  }

  function layout({ offered, times }) {
    const key = (mark, words) =>
      `<li><svg width="18" height="12" aria-hidden="true">${mark}</svg><span>${words}</span></li>`;
    const stroke = (kind) => `<polyline class="${kind}" points="0,6 18,6"/>`;
    const dot = (kind) => `<path class="dots ${kind}" stroke-width="6" d="M9,6h0"/>`;
    return `
    <div class="lessons" role="group" aria-label="Three results">${LESSONS.map(({ name }) => `
      <button type="button">${name}</button>`).join("")}
    </div>
    <div class="watch" aria-live="polite"></div>
    <div class="view">
      <div class="panels"><div></div><div></div></div>
      <ul class="keys">
        ${key(dot("followed"), "network")}
        ${key(`<rect class="density" width="18" height="12" fill-opacity="0.35"/>${stroke("limit")}`, "limit")}
        ${key(dot("targets"), "data")}${key('<path class="teachers" d="M5,2l8,8m0,-8l-8,8"/>', "teachers")}
      </ul>
      <div class="panels"><div></div><div></div></div>
      <ul class="keys counts">
        ${key('<rect class="theorem" x="1" y="1" width="16" height="10"/>', "<i></i> holds <b></b>")}
        ${key(stroke("measured"), "95% band at this <i>N</i> holds <b></b>")}
      </ul>
    </div>
    <form autocomplete="off" novalidate>${Object.entries(CHOICES).map(([name, words]) => `
      <div class="setting" role="radiogroup" aria-labelledby="live-${name}">
        <span id="live-${name}">${words}</span>
        <div>${offered[name].map((word) => `
          <label><input type="radio" name="${name}" value="${word}">${shown(word)}</label>`).join("")}
        </div>
      </div>`).join("")}
      <div class="actions">
        <button name="again">Train again</button><button type="button" name="stop">Stop</button>
        <label>Seed <input name="seed" inputmode="numeric" size="10"></label>
      </div>
      <div class="progress-line"><span role="status"></span> <span class="left"></span></div>
      <div class="refusal" role="alert"></div>
      <div class="actions film">
        <label for="live-time">Time</label>
        <input id="live-time" name="time" type="range" min="0" max="${times.length - 1}">
        <button type="button" name="replay">Replay</button>
      </div>
      <div class="actions keep">
        <button type="button" name="picture">Save picture</button>
        <button type="button" name="numbers">Save numbers</button>
        <button type="button" name="link">Copy link</button>
      </div>
    </form>`;
  }

  /** Returns the word for a setting that was typed, or throws what is wrong with it. */
  function read({ offered, task }, name, typed) {
    const value = number(typed), same = (word) => value === number(word) || Math.abs(value - number(word)) < 1e-9;
    const words = offered[name] ?? (name === "seed" ? null : [`${task[name]}`]);
    const word = words?.find((each) => each === typed || same(each))
      ?? (!words && Number.isInteger(value) && value >= 0 && value < SEEDS && `${value}`);
    if (word) return word;
    const allowed = words ? `${words.length > 1 ? "one of " : ""}${words.join(", ")}` : `a whole number from 0 to ${SEEDS - 1}`;
    throw new RangeError(`${name} must be ${allowed}, not “${typed.slice(0, 30)}”.`);
  }

  /** The bands at the chosen settings, and what the axes must hold. */
  function bands(page, words) {
    const { limit, var_init, var_sgd } = page, N = number(words.N), beta = number(words.beta);
    const theorem = (width, size) => [-Z, Z].map((z) =>
      limit.map((centre, k) => centre + z * Math.sqrt((var_init[k] + var_sgd[k] / size) / width)));
    const magnified = (values, width = N) => values.map((v, k) => Math.sqrt(width) * (v - limit[k]));
    // The axes stay as |B| changes and as N grows, so that a narrower band looks narrower. Narrow
    // networks and stronger noise would dwarf the rest, so they have room only when chosen.
    const rivals = Object.entries(page.bands).flatMap(([settings, edges]) => {
      const [width, , exponent] = settings.split(" ").map(number);
      if (exponent < beta || width < Math.min(N, number(page.start.N))) return [];
      return [...edges, ...theorem(width, 1)].map((edge) => [edge, width]);
    });
    const size = number(words.batch_size);
    return {
      limit, magnified, theorem: theorem(N, size), floor: size > 1 ? theorem(N, Infinity) : [],
      measured: page.bands[`${words.N} ${words.batch_size} ${words.beta}`],
      extent: rivals.flatMap(([edge]) => edge), magnifiedExtent: rivals.flatMap((each) => magnified(...each)),
    };
  }

  function mount(root) {
    const page = JSON.parse(root.querySelector("script").textContent), { task, times } = page;
    root.insertAdjacentHTML("beforeend", layout(page));
    const part = (selector) => root.querySelector(selector), all = (selector) => [...root.querySelectorAll(selector)];
    const form = part("form"), fields = form.elements, panels = all(".panels > div"), end = times.length - 1;
    const engine = mfsgdEngine(), calm = matchMedia("(prefers-reduced-motion: reduce)");
    const source = new Blob([`onmessage = (${mfsgdEngine})().serve`], { type: "text/javascript" });
    const script = URL.createObjectURL(source); // a page opened as a file can start no other worker
    const start = { ...page.start, seed: `${BigInt(page.start.seed) % BigInt(SEEDS)}` };
    const degrees = ([x1, x2]) => ((Math.atan2(x2, x1) * 180) / Math.PI + 360) % 360;
    const angles = page.circle.map((_, i) => (360 * i) / (page.circle.length - 1));
    let words = start, lesson, typedSeed, worker, band, curves, frames, cloud, request;
    let moment, playedFrom, firstShowing; // the film's place among the times, and its start if it runs

    // The picture

    function drawNetwork(size) {
      const W = frames && between(frames, moment), g = (x) => engine.output(task, W, x);
      panels[0].innerHTML = mfsgdPlot.neurons(size, {
        ...task, weights: pairs(W ?? []), mesh: pairs(between(page.mesh, moment)), extent: cloud,
      });
      panels[1].innerHTML = mfsgdPlot.output(size, {
        angles, network: W && page.circle.map(g), limit: between(page.output, moment),
        targets: task.x.map((x, j) => [degrees(x), task.y[j]]), extent: [...task.y, ...page.output.flat()],
        risk: W && task.x.reduce((sum, x, j) => sum + (task.y[j] - g(x)) ** 2, 0) / (2 * task.y.length),
      });
    }

    function drawEnsemble(size) {
      // Narrow networks are trained at once. They come in with the film, so that the count runs.
      const seen = firstShowing ? curves.slice(0, Math.ceil((page.replicas * moment) / end)) : curves;
      const { magnified: up, limit, theorem, measured, floor } = band, now = (times[end] * moment) / end;
      panels[2].innerHTML = mfsgdPlot.ensemble(size, {
        ...band, title: "Each network’s mean |w|²", times, now, curves: seen, floor: [],
      });
      panels[3].innerHTML = mfsgdPlot.ensemble(size, {
        title: "Magnified by √N", times, now, limit: up(limit), extent: band.magnifiedExtent,
        ...Object.fromEntries(Object.entries({ theorem, measured, floor, curves: seen })
          .map(([name, rows]) => [name, rows.map((row) => up(row))])),
      });
      [theorem, measured].forEach(([low, high], i) => {
        const inside = seen.filter((curve) => low[end] <= curve[end] && curve[end] <= high[end]);
        all(".counts b")[i].textContent = `${inside.length} of ${seen.length}`;
      });
    }

    function draw() {
      cancelAnimationFrame(request);
      request = null;
      if (playedFrom) moment = end * Math.min((performance.now() - playedFrom) / FILM, 1);
      if (playedFrom && moment === end) playedFrom = firstShowing = null;
      const size = [panels[0].clientWidth, panels[0].clientHeight];
      if (size[0]) drawNetwork(size), drawEnsemble(size); // in print it has no size
      fields.time.value = moment;
      fields.time.setAttribute("aria-valuetext", `t = ${Number(((times[end] * moment) / end).toPrecision(3))}`);
      fields.stop.setAttribute("aria-disabled", !worker && !playedFrom); // `disabled` would drop the focus
      if (playedFrom) redraw();
    }
    const redraw = () => (request ??= requestAnimationFrame(draw));

    function show(at) {
      [moment, playedFrom, firstShowing] = [at, null, false];
      draw();
    }

    // The training

    function stop(why) {
      if (worker) (worker.onmessage = null), worker.terminate();
      worker = null;
      part("[role=status]").textContent = why;
      part(".left").textContent = "";
      draw();
    }

    function train() {
      const steps = page.steps[page.offered.N.indexOf(words.N)], job = { ...task, steps, replicas: page.replicas };
      for (const name in words) job[name] = number(words[name]);
      [band, curves, frames] = [bands(page, words), [], undefined];
      cloud = [...task.teachers, ...page.mesh.flatMap(pairs)];
      [moment, playedFrom, firstShowing] = [calm.matches ? end : 0, null, !calm.matches];
      stop(`Training ${page.replicas} networks:`);
      const began = performance.now();
      worker = new Worker(script);
      worker.onerror = ({ message }) => stop(`The training failed: ${message ?? "no worker could start"}.`);
      worker.onmessage = ({ data }) => {
        if (!data.curve.every((v) => v < 1e12)) return stop(`Network ${curves.length + 1} diverged: its steps are too large.`);
        const done = curves.push(data.curve), now = performance.now();
        if (data.frames) {
          frames = data.frames;
          cloud = cloud.concat(pairs(frames[0]), pairs(frames[end]));
          if (firstShowing) playedFrom = now;
        }
        if (done === page.replicas) return stop(`Trained ${done} networks, of ${steps[end]} steps each.`);
        part(".left").textContent = `${done} done, about ${duration(((now - began) / 1000) * (page.replicas / done - 1))} left.`;
        if (data.frames || !calm.matches) redraw();
      };
      worker.postMessage(job);
      draw();
    }

    // The settings

    /** Take the settings that are on offer, and say which are not. */
    function accept(base, entries) {
      const refusals = [];
      words = { ...base };
      for (const [name, typed] of entries) {
        try {
          if (Object.hasOwn(words, name)) words[name] = read(page, name, typed);
          else if (page.fixed.includes(name)) read(page, name, typed);
        } catch (error) {
          refusals.push(`${error.message} The picture uses ${words[name] ?? task[name]}.`);
        }
      }
      part(".refusal").textContent = refusals.join("\n");
      for (const name in words) fields[name].value = words[name];
      typedSeed = false;
      // A lesson's sentence asks for a change, so it stays up while the reader makes it.
      const isSet = (each) => Object.entries(each.pick(page.offered)).every(([name, word]) => words[name] === word);
      lesson = LESSONS.find(isSet) ?? lesson;
      part(".watch").textContent = lesson?.watch ?? OPENING;
      all(".lessons button").forEach((button, i) => button.setAttribute("aria-pressed", isSet(LESSONS[i])));
      part(".counts i").textContent = number(words.beta) > 0.75 ? "Theorem’s band (N → ∞)" : "Theorem’s band (β > 3/4)";
    }

    function address() {
      const url = new URL(location);
      for (const name of page.fixed) url.searchParams.delete(name);
      for (const name in words) url.searchParams.set(name, words[name]);
      return url.href;
    }

    function change(changes) {
      accept(words, Object.entries({ seed: fields.seed.value, ...changes }));
      if (address() !== location.href) history.pushState(null, "", address());
      train();
    }

    function follow() {
      const before = JSON.stringify(words);
      lesson = null;
      accept(start, new URLSearchParams(location.search));
      if (!band || JSON.stringify(words) !== before) train(); // a link within the page changes nothing
    }

    // What a reader keeps

    const fileName = () => `explore-${Object.entries(words).map((pair) => pair.join("")).join("-")}`;
    fields.picture.onclick = () => mfsgdSave.picture(fileName(), part(".view"),
      `N = ${words.N}, |B| = ${words.batch_size}, β = ${words.beta}, seed ${words.seed}; neurons at ${fields.time.getAttribute("aria-valuetext")}`);
    fields.numbers.onclick = () => mfsgdSave.numbers(fileName(), times.map((t, k) => ({
      ...words, t, limit: band.limit[k], theorem_low: band.theorem[0][k], theorem_high: band.theorem[1][k],
      measured_low: band.measured[0][k], measured_high: band.measured[1][k],
      ...Object.fromEntries(curves.map((curve, i) => [`network_${i + 1}`, curve[k]])),
    })));
    fields.link.onclick = async () => {
      history.replaceState(null, "", address());
      const copied = await navigator.clipboard?.writeText(address()).then(() => true, () => false);
      part("[role=status]").textContent = copied ? "The link is copied." : "Copy the link from the address bar.";
    };

    // The controls

    all(".lessons button").forEach((button, i) => (button.onclick = () => change(LESSONS[i].pick(page.offered))));
    for (const radio of all("[type=radio]")) radio.onchange = () => change({ [radio.name]: radio.value });
    if (!task.noise_std) all(".lessons button").at(-1).hidden = true; // there is no shift to watch
    fields.seed.oninput = () => (typedSeed = true);
    fields.seed.onkeydown = ({ key }) => void (typedSeed ||= key === "Enter");
    form.onsubmit = (event) => {
      event.preventDefault();
      change(typedSeed ? {} : { seed: `${(Number(words.seed) + 1) % SEEDS}` });
    };
    fields.stop.onclick = () => {
      show(moment);
      if (worker) stop(`Stopped after ${curves.length} of ${page.replicas} networks.`);
    };
    fields.replay.onclick = () => ((playedFrom = performance.now()), draw());
    fields.time.oninput = () => show(fields.time.valueAsNumber);
    // A finger that goes on to scroll the page has not chosen a time, though it began on the slider.
    fields.time.onpointerdown = () => {
      const before = [moment, playedFrom, firstShowing];
      fields.time.onpointercancel = () => (([moment, playedFrom, firstShowing] = before), draw());
    };
    addEventListener("popstate", follow);

    // The figure stands below the cell that made it. Once it moves, it opens the page.
    const figure = root.closest("figure"), beneath = figure?.nextElementSibling;
    figure?.classList.add("mfsgd-moving");
    figure?.closest("article")?.querySelector("h1")?.after(figure);
    if (beneath?.matches(".mfsgd-panel")) figure.after(beneath);
    root.hidden = false;
    follow();
    new ResizeObserver(redraw).observe(root);
  }

  document.querySelectorAll(".mfsgd-live").forEach(mount);
})();
