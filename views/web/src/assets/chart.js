// Moves the layers that `plot/history.rs` has drawn, so that they share one zoomed pair of axes.

const LABEL_LINES = 3;

// biome-ignore lint/correctness/noUnusedVariables: plot.js uses it
class Chart {
  /** The first and the last index in view. */
  range = [0, 0];

  /** @param {HTMLElement} plot */
  constructor(plot) {
    /** @param {string} name */
    const part = (name) => /** @type {SVGElement} */ (plot.querySelector(name));
    this.area = part(".area");
    this.grid = part(".grid");
    this.xAxis = part(".x-axis");
    this.xAxis.classList.remove("dense");
    this.yAxis = part(".y-axis");
    this.layers = shape("g", {});
    this.cursor = shape("line", { class: "cursor", y2: "100%" });
    this.selection = shape("rect", { class: "selection", height: "100%" });
    this.area.append(this.selection, this.cursor, this.layers);
  }

  /**
   * The least of 1, 2 or 5 times a power of ten that is no less than `step`.
   * @param {number} step
   */
  static roundStep(step) {
    const power = 10 ** Math.floor(Math.log10(step));
    return power * ([1, 2, 5].find((it) => it * power >= step) ?? 10);
  }

  /** @param {{svg: string, indexes: number[]}[]} layers Each with the new index of each of its commits. */
  setLayers(layers) {
    this.layers.innerHTML = layers.map((it) => it.svg).join("");
    for (const [number, { indexes }] of layers.entries()) {
      const layer = this.layers.children[number];
      layer.classList.replace("series-0", `series-${number}`);
      for (const path of layer.querySelectorAll("path")) {
        const d = path.getAttribute("d") ?? "";
        path.setAttribute(
          "d",
          d.replace(/(?<=[ML])\d+/g, (x) => String(indexes[Number(x)])),
        );
      }
      for (const { dataset } of /** @type {NodeListOf<SVGElement>} */ (
        layer.querySelectorAll(".flag")
      )) {
        dataset.index = String(indexes[Number(dataset.index)]);
      }
    }
  }

  /**
   * @param {number[]} range
   * @param {number[]} values The lowest and the highest in view.
   * @param {Scale} scale
   * @param {(index: number) => string[]} label
   */
  show(range, [low, high], scale, label) {
    this.range = range;
    const [first, count] = [range[0], range[1] - range[0] + 1];
    const size = Math.max(-low, high) || scale[0];
    const margin = high - low < size * 1e-5 ? size * 0.05 : (high - low) * 0.08;
    const [bottom, top] = [low === 0 ? 0 : low - margin, high + 1.5 * margin];
    for (const layer of /** @type {HTMLCollectionOf<SVGElement>} */ (this.layers.children)) {
      const { usual, step } = layer.dataset;
      const [y, end] = [top, bottom].map((it) => (Number(usual) - it) / Number(step));
      layer.firstElementChild?.setAttribute("viewBox", `${first - 0.5} ${y} ${count} ${end - y}`);
      layer.classList.toggle("crowded", count > this.area.clientWidth / 6);
    }
    this.drawYAxis(bottom / scale[0], top / scale[0], scale[1]);
    this.drawXAxis(label);
    this.placeFlags();
  }

  /** @param {number} index */
  fraction(index) {
    return (index - this.range[0] + 0.5) / (this.range[1] - this.range[0] + 1);
  }

  /** @param {number} index */
  x(index) {
    return `${100 * this.fraction(index)}%`;
  }

  /** @param {MouseEvent} event */
  indexAt({ clientX }) {
    const [{ left, width }, [first, last]] = [this.area.getBoundingClientRect(), this.range];
    const index = first + Math.floor(((clientX - left) / width) * (last - first + 1));
    return Math.min(Math.max(index, first), last);
  }

  /** @param {number} index */
  point(index) {
    for (const end of ["x1", "x2"]) this.cursor.setAttribute(end, this.x(index));
  }

  /** @param {number[]} range Empty for none. */
  select([first = 0, last = first - 1]) {
    this.selection.setAttribute("x", this.x(first - 0.5));
    this.selection.setAttribute("width", this.x(this.range[0] + last - first + 0.5));
  }

  /**
   * @param {number} bottom
   * @param {number} top
   * @param {string} suffix
   */
  drawYAxis(bottom, top, suffix) {
    const step = Chart.roundStep((top - bottom) / 7);
    const first = Math.ceil(bottom / step);
    const ticks = Array.from({ length: Math.floor(top / step) - first + 1 }, (_, at) => {
      const value = Number(((first + at) * step).toPrecision(12));
      return { y: `${(100 * (top - value)) / (top - bottom)}%`, text: value + suffix };
    });
    this.yAxis.setAttribute(
      "width",
      String(8 + 7 * Math.max(...ticks.map((it) => it.text.length))),
    );
    this.yAxis.replaceChildren(
      ...ticks.map(({ y, text }) => shape("text", { x: "100%", y }, text)),
    );
    this.grid.replaceChildren(...ticks.map(({ y }) => shape("line", { x2: "100%", y1: y, y2: y })));
  }

  /** @param {(index: number) => string[]} label */
  drawXAxis(label) {
    const [first, last] = this.range;
    const stride = Math.ceil(
      (last - first + 1) / Math.max(2, Math.floor(this.area.clientWidth / 130)),
    );
    this.xAxis.replaceChildren();
    for (let at = first + (stride >> 1); at <= last && this.fraction(at) < 0.94; at += stride) {
      const lines = label(at).map((it) => shape("tspan", { x: this.x(at), dy: "15" }, it));
      this.xAxis.append(shape("text", {}, ...lines));
    }
  }

  /** A label takes the first line that has room. The list under the plot has those that find none. */
  placeFlags() {
    const width = this.area.clientWidth;
    /** @type {number[][][]} */
    const lines = Array.from({ length: LABEL_LINES }, () => []);
    for (const flag of /** @type {NodeListOf<SVGElement>} */ (
      this.layers.querySelectorAll(".flag")
    )) {
      const index = Number(flag.dataset.index);
      const fraction = this.fraction(index + Number(flag.dataset.offset));
      const isInView = index >= this.range[0] && index <= this.range[1];
      flag.setAttribute("display", isInView ? "inline" : "none");
      flag.setAttribute("x", `${100 * fraction}%`);
      flag.classList.toggle("leftwards", fraction > 0.5);
      const text = flag.querySelector("text");
      if (!text || !isInView) continue;
      text.removeAttribute("display");
      const length = text.getBBox().width + 10;
      const left = fraction * width - (fraction > 0.5 ? length : 0);
      const line = lines.findIndex((it) =>
        it.every(([from, to]) => to < left || left + length < from),
      );
      lines[line]?.push([left, left + length]);
      text.setAttribute("display", line < 0 ? "none" : "inline");
      text.setAttribute("y", String(12 + 15 * line));
    }
  }
}
