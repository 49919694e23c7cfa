// Two commits or Runs side by side. With only the head in the address, the base is what came before.

/** @typedef {{scope: Scope, index: Index, commit: Commit, run: string}} Side */
/** @typedef {{series: Series, values: Values}} Result */
/** @typedef {{name: string, base?: Result, head?: Result, change?: number}} Row */

{
  const SIDES = ["base", "head"];
  /** @type {Row[]} */
  let rows = [];
  /** @type {Side[]} Those that the page shows, head first. */
  let shown = [];

  const go = followAddress(async () => {
    [rows, shown] = [[], []];
    for (const id of ["base-facts", "head-facts", "between"]) byId(id).replaceChildren();
    byId("filter").value = parameter("q");
    filter();
    const place = ["suite", "branch", "testbed"];
    const head = await find(
      "head",
      scopesNamed(place.map(parameter)),
      parameter("commit"),
      parameter("run"),
    );
    const own = pairsOf(head.scope, "base-").map(([name, it]) => parameter(name) || it);
    const isNamed = [...place, "commit", "run"].some((it) => parameter(`base-${it}`));
    const base = isNamed
      ? await find("base", scopesNamed(own), parameter("base-commit"), parameter("base-run"))
      : await before(head);
    shown = base ? [head, base] : [head];
    const [newer, older] = await Promise.all(shown.map(resultsOf));
    describe("head", head, newer, older);
    if (base) describe("base", base, older, newer);
    listAlerts(head, base);
    rows = pair(base ? byName(base, older) : new Map(), byName(head, newer));
    filter();
  });

  /**
   * Without a name, it is the latest commit.
   * @param {string} side
   * @param {Scope[]} scopes
   * @param {string} name
   * @param {string} run
   * @returns {Promise<Side>}
   */
  async function find(side, scopes, name, run) {
    for (const scope of scopes) {
      const index = await loadIndex(scope);
      const ofRun = () => index.commits.find((it) => it.runs.some((own) => own.name === run));
      const commit = name ? findCommit(index.commits, name) : run ? ofRun() : index.commits.at(-1);
      if (commit) return { scope, index, commit, run };
    }
    await choose(side, scopes[0] ?? store.scopes[0], run || name);
    throw new Error(
      run || name
        ? `The store has no results of “${run || name}” there.`
        : "The store has no such results.",
    );
  }

  /**
   * The last Run or commit with results before a side's, on its own branch or else on the main one.
   * @param {Side} head
   * @returns {Promise<Side | undefined>}
   */
  async function before(head) {
    const { scope, commit, run } = head;
    const own = commit.runs.findIndex((it) => it.name === run);
    const earlier = commit.runs.slice(0, Math.max(own, 0)).findLast((it) => !it.failure);
    if (earlier) return { ...head, run: earlier.name };
    const mains = scopesNamed([scope.suite, "", scope.testbed]).filter((it) => it.isMain);
    for (const other of [scope, ...mains]) {
      const index = await loadIndex(other);
      const older = index.commits.filter((it) => it.position < commit.position);
      const whole = older.findLast((it) => !it.runs.length || it.runs.some((run) => !run.failure));
      if (whole) return { scope: other, index, commit: whole, run: "" };
    }
    await choose("base", scope, "");
    byId("base-facts").textContent = "Nothing comes before the head.";
  }

  /** @param {Side} side */
  async function resultsOf({ scope, commit, run }) {
    /** @type {CommitResults} */
    const { all, runs } = await load(scope, `commit-${commit.position}`);
    const own = runs.find(([name]) => name === run);
    const results = !run ? all : own ? (own[1] ?? all) : { values: [], environment: {} };
    const names = run
      ? [run]
      : [...runs.map(([name]) => name), ...commit.runs.map((it) => it.name)];
    return { ...results, runs: [...new Set(names)] };
  }

  /**
   * Fills a side's fields.
   * @param {string} side
   * @param {Scope | undefined} scope
   * @param {string} name
   */
  async function choose(side, scope, name) {
    byId(`${side}-name`).value = name;
    if (!scope) return;
    byId(`${side}-scope`).value = String(scope.id);
    const options = (await loadIndex(scope)).commits.toReversed().flatMap((commit) => {
      const names = [commit.name, ...commit.runs.map((it) => it.name)];
      return names.map((it) => new Option(timeOf(commit), it));
    });
    byId(`${side}-names`).replaceChildren(...options);
  }

  /**
   * @param {string} id
   * @param {Side} side
   * @param {Results & {runs: string[]}} results
   * @param {Results | undefined} other
   */
  function describe(id, { scope, commit, run }, { runs, environment }, other) {
    choose(id, scope, run || commit.name);
    /** @type {[string, ...(Node | string)[]][]} */
    const facts = [
      ["Commit", commitLink(scope, commit.name), " ", ...sourceLinks(commit.name)],
      ["Time", timeOf(commit)],
    ];
    for (const name of runs) {
      const { failure, artifacts } = commit.runs.find((it) => it.name === name) ?? {};
      facts.push(["Run", runLink(scope, name)]);
      if (failure) facts.push(["", mark("bad", "Gap"), " ", failure]);
      if (artifacts) facts.push(["Artifacts", artifacts]);
    }
    for (const [name, value] of Object.entries(environment)) {
      const differs = (other?.environment[name] ?? value) !== value;
      facts.push([name, value, " ", differs ? mark("doubtful", "differs") : ""]);
    }
    const items = facts.flatMap(([name, ...it]) => [
      element("dt", {}, name),
      element("dd", {}, ...it),
    ]);
    byId(`${id}-facts`).replaceChildren(element("dl", {}, ...items));
  }

  /** @type {(tone: string, text: string) => HTMLElement} */
  const mark = (tone, text) => element("span", { class: `mark ${tone}` }, text);

  /**
   * @param {Side} head
   * @param {Side | undefined} base
   */
  function listAlerts({ scope, index, commit }, base) {
    if (base?.scope !== scope) return;
    const [from, to] = [base.commit.position, commit.position].sort((a, b) => a - b);
    const names = new Set(
      index.commits.filter((it) => it.position > from && it.position <= to).map((it) => it.name),
    );
    const items = index.alerts
      .filter((it) => names.has(it.commit))
      .map((it) => `<li>${it.html}</li>`);
    if (items.length > 0)
      byId("between").innerHTML =
        `<h2>Alerts between them</h2><ul class="notes">${items.join("")}</ul>`;
  }

  /**
   * @param {Side} side
   * @param {Results} results
   * @returns {Map<string, Result>}
   */
  function byName({ index }, results) {
    const byId = new Map(results.values.map((it) => [it[0], it]));
    const pairs = index.series.map((series) => ({ series, values: byId.get(series.id) }));
    return new Map(
      pairs.flatMap(({ series, values }) => (values ? [[series.name, { series, values }]] : [])),
    );
  }

  /**
   * Changes that have a direction come first, and then the larger ones. Series without alerts come last.
   * @param {Map<string, Result>} older
   * @param {Map<string, Result>} newer
   */
  function pair(older, newer) {
    const all = [...new Set([...newer.keys(), ...older.keys()])].map((name) => {
      const [base, head] = [older.get(name), newer.get(name)];
      const [from, to] = [base?.values[1], head?.values[1]];
      const hasChange =
        from !== undefined &&
        to !== undefined &&
        (from || to) &&
        base?.series.unit === head?.series.unit;
      return { name, base, head, change: hasChange ? (to - from) / Math.abs(from) : undefined };
    });
    /** @param {Row} row */
    const rank = (row) =>
      row.head?.series.threshold === null ? -1 : ["", "better", "worse"].indexOf(direction(row));
    /** @param {Row} row */
    const size = (row) => Math.min(Math.abs(row.change ?? 0), Number.MAX_VALUE);
    return all.sort((a, b) => rank(b) - rank(a) || size(b) - size(a));
  }

  /** @param {Row} row */
  function direction({ base, head, change }) {
    if (!base || !head || !change || shown[0].scope.testbed !== shown[1].scope.testbed) return "";
    const { better, threshold } = head.series;
    const [older, newer] = [base, head].map(({ values: [, it = 0, low = it, high = it] }) => ({
      low,
      high,
    }));
    const areApart = older.high < newer.low || newer.high < older.low;
    if (!better || threshold === null || Math.abs(change) < threshold || !areApart) return "";
    return change > 0 === (better === "higher") ? "better" : "worse";
  }

  /** @param {Row} row */
  function tableRow(row) {
    const { name, base, head, change } = row;
    const sides = shown.filter((_, at) => [head, base][at]);
    const scopes = [...new Set(sides.map((it) => it.scope))].filter(
      (it) => it.suite === sides[0].scope.suite,
    );
    const href = `plot.html${query([...overlayPairs(scopes), ["series", name], ["at", sides[0].commit.name]])}`;
    /** @type {(label: string, ...children: (Node | string)[]) => HTMLElement} */
    const cell = (label, ...children) =>
      element("td", { class: "number", "data-label": label }, ...children);
    /** @type {(label: string, result?: Result) => HTMLElement} */
    const value = (label, result) => {
      if (result?.values[1] === undefined) return cell(label, "none");
      const { series } = result;
      return cell(
        label,
        quantity(result.values[1], series),
        element("div", { class: "muted" }, spread(result.values, series)),
      );
    };
    const percent = (100 * (change ?? 0)).toFixed(1).replace(/^-(?=0\.0$)|^(?!-)/, "+");
    const word = direction(row);
    const cells = [
      element("td", { class: "first" }, element("a", { href }, name)),
      value("Base", base),
      value("Head", head),
      cell(
        "Change",
        change === undefined ? "" : Number.isFinite(change) ? `${percent}%` : "from zero",
      ),
      element("td", {}, word && mark(word === "worse" ? "bad" : "good", word)),
    ];
    return element("tr", {}, ...cells).outerHTML;
  }

  function filter() {
    const matches = matcher(byId("filter").value);
    showRows(
      rows.filter((it) => matches(it.name)),
      tableRow,
    );
  }

  /** @param {string} side */
  function chosenScope(side) {
    return store.scopes.find((it) => String(it.id) === byId(`${side}-scope`).value);
  }

  for (const side of SIDES) {
    byId(`${side}-scope`).append(...store.scopes.map((it) => new Option(it.label, String(it.id))));
    byId(`${side}-scope`).onchange = () => choose(side, chosenScope(side), "");
  }
  byId("filter").oninput = () => {
    const others = [...address].filter(([name]) => name !== "q");
    setAddress([...others, ["q", byId("filter").value]], false);
    filter();
  };
  byId("sides").onsubmit = async (event) => {
    event.preventDefault();
    const sides = SIDES.toReversed().map(async (side) => {
      const [scope, name] = [chosenScope(side), byId(`${side}-name`).value.trim()];
      if (!scope) return [];
      const prefix = side === "base" ? "base-" : "";
      const runs = (await loadIndex(scope)).commits.flatMap((it) => it.runs);
      const run = runs.find((it) => it.name === name || it.name.endsWith(`/${name}`));
      return [
        ...pairsOf(scope, prefix),
        run ? [`${prefix}run`, run.name] : [`${prefix}commit`, name],
      ];
    });
    go([...(await Promise.all(sides)).flat(), ["q", parameter("q")]]);
  };
}
