// What the history's scripts share: the store's files, the address, and names and numbers as text.
// biome-ignore-all lint/correctness/noUnusedVariables: the scripts after it use these

/** @type {Store} */
const store = JSON.parse(byId("store").dataset.json ?? "");
/** @type {Map<string, Promise<any>>} */
const files = new Map();
/** @type {Map<Element | null, (data: unknown) => void>} */
const receivers = new Map();
/** @type {Map<string, Scale[]>} By unit. */
const scales = new Map();
/** What the page shows. The browser's own address may lag behind it. */
let address = new URLSearchParams(location.search);
let addressTimer = 0;
const PAGE_ROWS = 100;
const digits = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 4,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
  useGrouping: false,
});

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

/**
 * Each data file calls this.
 * @param {unknown} data
 */
function receive(data) {
  receivers.get(document.currentScript)?.(data);
}

/**
 * @param {Scope} scope
 * @param {string} part
 */
function load(scope, part) {
  const src = `data-${scope.id}-${part}.js`;
  const file =
    files.get(src) ??
    new Promise((resolve, reject) => {
      const script = element("script", { src });
      receivers.set(script, resolve);
      script.onerror = () => {
        files.delete(src);
        reject(new Error(`${src} cannot be loaded. Reload the page.`));
      };
      document.head.append(script);
    });
  files.set(src, file);
  return file;
}

/** @param {Scope} scope */
async function loadIndex(scope) {
  /** @type {Index} */
  const index = await load(scope, "index");
  for (const [unit, all] of index.scales) scales.set(unit, all);
  return index;
}

/** @type {(tag: string, attributes: Record<string, string>, ...children: (Node | string)[]) => HTMLElement} */
function element(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @type {(tag: string, attributes: Record<string, string>, ...children: (Node | string)[]) => SVGElement} */
function shape(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} T
 * @param {T} made
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children Text stays text.
 */
function fill(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** @param {string} name */
function parameter(name) {
  return address.get(name) ?? "";
}

/** @param {string[][]} pairs Those without a value are left out. */
function query(pairs) {
  const text = new URLSearchParams(pairs.filter(([, value]) => value)).toString();
  return `?${text.replaceAll("%2F", "/")}`;
}

/**
 * @param {string[][]} pairs
 * @param {boolean} isStep Whether Back undoes it.
 */
function setAddress(pairs, isStep) {
  const write = () => history.replaceState(null, "", query([...address]));
  clearTimeout(addressTimer);
  if (isStep) {
    write();
    history.pushState(null, "", query(pairs));
  }
  address = new URLSearchParams(query(pairs));
  // A key that is held would pass the browsers' limit on such calls.
  if (!isStep) addressTimer = setTimeout(write, 150);
}

/** @param {Scope[]} scopes Those of one plot. They share their suite. */
function overlayPairs(scopes) {
  return scopes.flatMap((it, at) => pairsOf(it).slice(at > 0 ? 1 : 0));
}

/** @param {Scope} scope */
function pairsOf({ suite, branch, testbed }, prefix = "") {
  return Object.entries({ suite, branch, testbed }).map(([name, it]) => [prefix + name, it]);
}

/**
 * A name that is empty selects all.
 * @param {string[]} names Of the suite, the branch and the testbed.
 */
function scopesNamed(names) {
  /** @param {Scope} scope */
  const fits = (scope) => pairsOf(scope).every(([, it], at) => !names[at] || names[at] === it);
  return store.scopes.filter(fits);
}

/**
 * @param {Scope} scope
 * @param {string} name
 */
function commitLink(scope, name) {
  const href = `compare.html${query([...pairsOf(scope), ["commit", name]])}`;
  return element("a", { href }, element("code", {}, shortCommit(name)));
}

/** @param {string} name */
function sourceLinks(name) {
  const href = store.commitUrl + encodeURIComponent(name);
  return store.commitUrl ? [element("a", { href }, "source")] : [];
}

/**
 * @param {Scope} scope
 * @param {string} name
 */
function runLink(scope, name) {
  const stored = `compare.html${query([...pairsOf(scope), ["run", name]])}`;
  return element("a", { href: store.hasLog ? `run${query([["id", name]])}` : stored }, name);
}

/** @param {string} name */
function shortCommit(name) {
  return /^[\da-f]{40,}$/i.test(name) ? name.slice(0, 12) : name;
}

/**
 * A hash may be abbreviated.
 * @template {{name: string}} T
 * @param {T[]} commits
 * @param {string} name
 */
function findCommit(commits, name) {
  const isHash = /^[\da-f]{7,}$/i.test(name);
  const exact = commits.find((it) => it.name === name);
  return exact ?? commits.find((it) => isHash && it.name.startsWith(name));
}

/** @param {{position: number}} commit */
function timeOf({ position }) {
  return `${new Date(position / 1000).toISOString().slice(0, 16).replace("T", " ")} UTC`;
}

/**
 * The scale that suits a value of this size.
 * @param {number} size
 * @param {Series} series
 */
function scaleOf(size, { unit }) {
  const all = scales.get(unit) ?? [];
  return all.findLast(([factor]) => (size || 1) >= factor) ?? all[0];
}

/**
 * @param {number} value
 * @param {Series} series
 */
function quantity(value, series) {
  const [factor, suffix] = scaleOf(Math.abs(value), series);
  const size = Math.abs(value / factor);
  const isExtreme = size > 0 && (size < 1e-4 || size >= 1e7);
  return (isExtreme ? (value / factor).toExponential(3) : digits.format(value / factor)) + suffix;
}

/**
 * @param {Values} values
 * @param {Series} series
 */
function spread([, , low, high, count], series) {
  if (low === undefined || high === undefined) return "1 sample";
  return `${quantity(low, series)} to ${quantity(high, series)}, ${count} samples`;
}

/**
 * Whether a name has every word of `text`, in any case. A `*` parts words too.
 * @param {string} text
 */
function matcher(text) {
  const words = text.toLowerCase().split(/[\s*]+/);
  return (/** @type {string} */ name) => words.every((it) => name.toLowerCase().includes(it));
}

/**
 * Fills the page's table with the first of `items`, and with more at a click.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} row Its HTML.
 */
function showRows(items, row) {
  const body = /** @type {HTMLElement} */ (byId("found").querySelector("tbody"));
  const showMore = () => {
    const next = items.slice(body.children.length, body.children.length + PAGE_ROWS);
    body.insertAdjacentHTML("beforeend", next.map(row).join(""));
    byId("more").hidden = body.children.length === items.length;
    const part = byId("more").hidden ? "" : `, of which ${body.children.length} are shown`;
    byId("count").textContent = `${items.length} series${part}`;
  };
  body.replaceChildren();
  byId("found").hidden = items.length === 0;
  byId("more").onclick = () => {
    const first = body.children.length;
    showMore();
    body.children[first]?.querySelector("a")?.focus();
  };
  showMore();
}

/**
 * Shows what the address says, now and whenever it changes.
 * @param {() => Promise<void>} show
 * @returns {(pairs: string[][], isStep?: boolean) => Promise<void>} Changes the address.
 */
function followAddress(show) {
  let queue = Promise.resolve();
  const showNow = async () => {
    byId("problem").hidden = true;
    try {
      await show();
    } catch (error) {
      const back = element("a", { href: "series.html" }, "All series");
      byId("problem").replaceChildren(/** @type {Error} */ (error).message, " ", back);
      byId("problem").hidden = false;
    }
  };
  const update = async () => {
    byId("store").ariaBusy = "true";
    const own = queue.then(showNow);
    queue = own;
    await own;
    byId("store").ariaBusy = String(queue !== own);
  };
  addEventListener("popstate", () => {
    clearTimeout(addressTimer);
    address = new URLSearchParams(location.search);
    update();
  });
  update();
  return (pairs, isStep = true) => {
    setAddress(pairs, isStep);
    return update();
  };
}
