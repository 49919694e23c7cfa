// One series, of one or more branches and testbeds. The address holds the whole view.

/** @typedef {Layer & {scope: Scope, series: Series, own: Commit[], byIndex: Map<number, [Values, Commit]>, indexes: number[]}} Shown */

{
  const MAX_LAYERS = 6;
  const MAX_NOTES = 200;
  const plot = byId("chart");
  const chart = new Chart(plot);
  /** @type {Shown[]} */
  let layers = [];
  /** @type {Commit[]} Those of all layers, oldest first. */
  let commits = [];
  /** The index of the commit that the address points at. */
  let kept = 0;
  /** @type {PointerEvent | undefined} */
  let press;

  const go = followAddress(async () => {
    const branches = address.has("branch") ? address.getAll("branch") : [""];
    const asked = branches.slice(0, MAX_LAYERS).map((branch, at) => {
      const testbed = address.getAll("testbed")[at] ?? parameter("testbed");
      return scopesNamed([parameter("suite"), branch, testbed]);
    });
    const loaded = await Promise.allSettled(asked.map(loadLayer));
    const found = loaded.flatMap((it) => (it.status === "fulfilled" ? [it.value] : []));
    const comparable = found.filter((it) => it.series.unit === found[0].series.unit);
    byId("store").hidden = found.length === 0;
    if (found.length > 0) {
      if (comparable.map((it) => it.scope.id).join() !== layers.map((it) => it.scope.id).join())
        merge(comparable);
      show();
    }
    const unknown = ["from", "to"].map(parameter).find((it) => it && !findCommit(commits, it));
    if (found.length > 0 && unknown) throw new Error(`This series has no commit “${unknown}”.`);
    for (const it of loaded) if (it.status === "rejected") throw it.reason;
    if (comparable.length < found.length) throw new Error("A series in another unit is left out.");
  });

  /** @param {Scope[]} scopes The first that has the series counts. */
  async function loadLayer(scopes) {
    for (const scope of scopes) {
      const index = await loadIndex(scope);
      const series = index.series.find((it) => it.name === parameter("series"));
      if (!series) continue;
      /** @type {Layer} */
      const layer = await load(scope, `series-${series.id}`);
      const byPosition = new Map(index.commits.map((it) => [it.position, it]));
      const own = layer.points.flatMap(([position]) => byPosition.get(position) ?? []);
      if (own.length < layer.points.length)
        throw new Error("The store has changed. Reload the page.");
      return { ...layer, scope, series, own };
    }
    const place = scopes.length === 1 ? scopes[0].label : "The store";
    throw new Error(`${place} has no series “${parameter("series")}”.`);
  }

  /** @param {Awaited<ReturnType<typeof loadLayer>>[]} loaded */
  function merge(loaded) {
    // A commit that two layers have takes one place, by the time that the first gives it.
    const byName = new Map(
      loaded.toReversed().flatMap((it) => it.own.map((own) => [own.name, own])),
    );
    commits = [...byName.values()].sort((a, b) => a.position - b.position);
    const places = new Map(commits.map((it, index) => [it.name, index]));
    layers = loaded.map((layer) => {
      const indexes = layer.own.map((it) => places.get(it.name) ?? 0);
      return {
        ...layer,
        indexes,
        byIndex: new Map(indexes.map((it, at) => [it, [layer.points[at], layer.own[at]]])),
      };
    });
    chart.setLayers(layers);
    const [{ series, scope, legend, remark }] = layers;
    byId("title").textContent = series.name;
    document.title = `${series.name} · Benchfold`;
    const direction = series.better
      ? `${series.better} is better`
      : "its good direction is not known";
    const alerts =
      series.threshold === null
        ? "it raises no alerts"
        : `alerts begin at ${digits.format(100 * series.threshold)}%`;
    const control = series.control ? "It is a control, which tells the machine's speed. " : "";
    byId("about").textContent =
      `In ${scope.label}; ${direction}, and ${alerts}. ${control}${remark ?? ""}`;
    byId("legend").innerHTML = legend;
    const others = scopesNamed([scope.suite]).filter((it) =>
      layers.every((own) => own.scope !== it),
    );
    byId("other").replaceChildren(...others.map((it) => new Option(it.label, String(it.id))));
    byId("overlay").hidden = others.length === 0 || layers.length === MAX_LAYERS;
  }

  function show() {
    /** @type {(name: string, otherwise: number) => number} */
    const indexOf = (name, otherwise) => {
      const commit = findCommit(commits, parameter(name));
      return commit ? commits.indexOf(commit) : otherwise;
    };
    const [first, last] = [indexOf("from", 0), indexOf("to", commits.length - 1)].sort(
      (a, b) => a - b,
    );
    byId("zero").checked = parameter("zero") !== "";
    let [low, high] = byId("zero").checked ? [0, 0] : [Infinity, -Infinity];
    for (const [index, [values]] of layers.flatMap((it) => [...it.byIndex])) {
      const [, median, least = median, most = median] = values;
      if (index < first || index > last || least === undefined || most === undefined) continue;
      [low, high] = [Math.min(low, least), Math.max(high, most)];
    }
    /** @param {number} index */
    const label = (index) => [
      shortCommit(commits[index].name).replace(/^.{2,}(.{13})$/u, "…$1"),
      timeOf(commits[index]).slice(0, 10),
    ];
    if (low > high) [low, high] = [0, 0];
    chart.show([first, last], [low, high], scaleOf(Math.max(-low, high), layers[0].series), label);
    kept = Math.min(Math.max(indexOf("at", last), first), last);
    read(kept);
    listNotes(first, last);
  }

  /**
   * @param {number} first
   * @param {number} last
   */
  function listNotes(first, last) {
    const notes = layers.flatMap(({ notes, scope, byIndex }) => {
      const inView = [...byIndex].filter(([index]) => index >= first && index <= last);
      const positions = new Set(inView.map(([, [, commit]]) => commit.position));
      return notes
        .filter((it) => positions.has(it[0]))
        .map(([position, html]) => ({ position, html, scope }));
    });
    const items = notes
      .sort((a, b) => b.position - a.position)
      .slice(0, MAX_NOTES)
      .map(({ html, scope }) => {
        const item = element("li", {});
        item.innerHTML = html;
        if (layers.length > 1) item.append(" ", element("span", { class: "muted" }, scope.label));
        return item;
      });
    const rest =
      notes.length === 0
        ? "No shift, gap or change of environment."
        : `Zoom in for ${notes.length - items.length} earlier ones.`;
    if (notes.length === 0 || notes.length > items.length)
      items.push(element("li", { class: "muted" }, rest));
    byId("notes").replaceChildren(...items);
  }

  /**
   * Tells what each layer has at a commit.
   * @param {number} index
   */
  function read(index) {
    chart.point(index);
    const commit = commits[index];
    const { scope } = layers.find((it) => it.byIndex.has(index)) ?? layers[0];
    const time = element("span", { class: "muted" }, timeOf(commit));
    const heading = element(
      "p",
      {},
      "Commit ",
      commitLink(scope, commit.name),
      ...sourceLinks(commit.name),
      time,
    );
    byId("readout").replaceChildren(
      heading,
      ...layers.map((it, number) => line(it, number, index)),
    );
  }

  /**
   * @param {Shown} layer
   * @param {number} number
   * @param {number} index
   */
  function line(layer, number, index) {
    const { scope, series } = layer;
    const [values, commit] = layer.byIndex.get(index) ?? [];
    const dot = shape("path", { class: "dots", d: "M8 8h0" });
    const swatch = shape("svg", { class: `swatch series-${number}`, viewBox: "0 0 16 16" }, dot);
    const text = element("p", {}, element("span", {}, swatch, scope.label));
    if (values?.[1] === undefined) text.append(element("span", { class: "muted" }, "no result"));
    else
      text.append(
        element("b", {}, quantity(values[1], series)),
        element("span", { class: "muted" }, spread(values, series)),
      );
    const own = layer.runs.find(([position]) => position === commit?.position)?.[1];
    text.append(
      ...(own ?? commit?.runs.map((it) => it.name) ?? []).map((it) => runLink(scope, it)),
    );
    if (layers.length > 1) {
      const remove = element("button", { "aria-label": `Remove ${scope.label}` }, "Remove");
      remove.onclick = () =>
        change({}, layers.map((it) => it.scope).toSpliced(number, 1)).then(() => plot.focus());
      text.append(remove);
    }
    return text;
  }

  /** @param {Record<string, string>} view What is to differ from the address. */
  function change(view, scopes = layers.map((it) => it.scope), isStep = true) {
    const remaining = layers.filter((it) => scopes.includes(it.scope)).flatMap((it) => it.own);
    /** @param {string} name Its commit may have gone with a layer. */
    const end = (name) => findCommit(remaining, parameter(name))?.name ?? "";
    const now = {
      series: parameter("series"),
      from: end("from"),
      to: end("to"),
      at: end("at"),
      zero: parameter("zero"),
    };
    return go([...overlayPairs(scopes), ...Object.entries({ ...now, ...view })], isStep);
  }

  /**
   * An end that is left open takes in later commits.
   * @param {number} first
   * @param {number} count
   */
  function range(first, count) {
    const size = Math.min(Math.max(Math.round(count), 2), commits.length);
    const from = Math.min(Math.max(Math.round(first), 0), commits.length - size);
    const to = from + size === commits.length ? "" : commits[from + size - 1].name;
    return { from: from === 0 ? "" : commits[from].name, to };
  }

  /** @param {string} name */
  function move(name) {
    const [first, count] = [chart.range[0], chart.range[1] - chart.range[0] + 1];
    /** @type {Record<string, Record<string, string>>} */
    const moves = {
      in: range(kept - count / 4, count / 2),
      out: range(first - count / 2, count * 2),
      earlier: range(first - count / 2, count),
      later: range(first + count / 2, count),
      all: range(0, commits.length),
    };
    if (moves[name]) change(moves[name]);
  }

  /** @param {number} index */
  function keep(index) {
    const [first, last] = chart.range;
    kept = Math.min(Math.max(index, 0), commits.length - 1);
    const beyond = Math.min(kept - first, 0) + Math.max(kept - last, 0);
    change(
      { at: commits[kept].name, ...(beyond ? range(first + beyond, last - first + 1) : {}) },
      undefined,
      false,
    );
  }

  /** @param {PointerEvent} event */
  function dragged(event) {
    if (!press || Math.abs(event.clientX - press.clientX) < 8) return [];
    return [press, event].map((it) => chart.indexAt(it)).sort((a, b) => a - b);
  }

  plot.onpointerdown = (event) => {
    if (event.button !== 0) return;
    press = event;
    plot.setPointerCapture(event.pointerId);
  };
  plot.onpointermove = (event) => {
    chart.select(dragged(event));
    read(chart.indexAt(event));
  };
  plot.onpointerup = (event) => {
    const [first, last] = dragged(event);
    if (first < last) change(range(first, last - first + 1));
    else if (press) keep(chart.indexAt(event));
    press = undefined;
    chart.select([]);
  };
  plot.onpointerleave = () => {
    press = undefined;
    chart.select([]);
    read(kept);
  };
  plot.ondblclick = () => move("all");
  plot.onkeydown = (event) => {
    /** @type {Record<string, () => void>} */
    const keys = {
      ArrowLeft: () => keep(kept - 1),
      ArrowRight: () => keep(kept + 1),
      Home: () => keep(chart.range[0]),
      End: () => keep(chart.range[1]),
      "+": () => move("in"),
      "=": () => move("in"),
      "-": () => move("out"),
      Enter: () => byId("readout").querySelector("a")?.click(),
    };
    if (event.ctrlKey || event.metaKey || event.altKey || !keys[event.key]) return;
    event.preventDefault();
    keys[event.key]();
  };
  byId("moves").onclick = (event) => move(/** @type {HTMLButtonElement} */ (event.target).name);
  byId("zero").onchange = () => change({ zero: byId("zero").checked ? "1" : "" });
  byId("overlay").onsubmit = (event) => {
    event.preventDefault();
    const added = store.scopes.filter((it) => String(it.id) === byId("other").value);
    change({}, [...layers.map((it) => it.scope), ...added]).then(() => plot.focus());
  };
  addEventListener("resize", () => layers.length > 0 && show());
}
