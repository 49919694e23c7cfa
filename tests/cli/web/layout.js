// What is wrong with the page's layout and colours, as a list of complaints.
(() => {
  /** @type {string[]} */
  const faults = [];
  /** @param {string} selector */
  const visible = (selector) =>
    [...document.querySelectorAll(selector)].filter(
      (it) => it.getBoundingClientRect().width > 0 && it.checkVisibility(),
    );
  const width = document.documentElement.clientWidth;
  if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
  for (const it of visible(".mark, td, .plot, .plot text, .categories li, button, select")) {
    // On a desktop, a table of many columns may scroll.
    if (width > 1000 && it.closest(".table") && it.closest("tr")?.children[9]) continue;
    const { left, right } = it.getBoundingClientRect();
    if (left < 0 || right > width) faults.push(`off the screen: ${it.textContent}`);
  }

  for (const axis of visible(".x-axis, .categories")) {
    const boxes = [...axis.children].map((it) => {
      const range = document.createRange();
      range.selectNodeContents(it);
      return range.getBoundingClientRect();
    });
    const shown = boxes.filter((it) => it.width > 0);
    if (shown.some((it, at) => at > 0 && it.left < shown[at - 1].right - 4)) {
      faults.push(`labels overlap: ${axis.textContent}`);
    }
  }

  const canvas = /** @type {CanvasRenderingContext2D} */ (
    document.createElement("canvas").getContext("2d", { willReadFrequently: true })
  );
  /** @param {string[]} colours The relative luminance of these, painted over each other. */
  const luminance = (colours) => {
    for (const colour of colours) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const linear = [...canvas.getImageData(0, 0, 1, 1).data].map(
      (it) => ((it / 255 + 0.055) / 1.055) ** 2.4,
    );
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2];
  };
  /** @type {(it: Element | null) => string[]} */
  const backgrounds = (it) =>
    it ? [...backgrounds(it.parentElement), getComputedStyle(it).backgroundColor] : [];
  for (const it of visible("h1, p, a:not(svg a), .mark, .muted, text, button")) {
    const { fill, color } = getComputedStyle(it);
    const both = [luminance([it instanceof SVGElement ? fill : color]), luminance(backgrounds(it))];
    const contrast = (Math.max(...both) + 0.05) / (Math.min(...both) + 0.05);
    if (contrast < 4.5) faults.push(`a contrast of ${contrast.toFixed(1)}: ${it.textContent}`);
  }
  return faults;
})();
