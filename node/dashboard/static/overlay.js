// SHAP values painted over the image that they explain.

import { colour } from "./charts.js";
import { element } from "./dom.js";

const SIDE = 336;
const MOST_CELLS_WITH_SIGNS = 100;
const SMALLEST_SIGNED_SHARE = 0.3;

export function overlay({ image, values }, grid, caption) {
  const canvas = element("canvas", { width: SIDE, height: SIDE, role: "img", "aria-label": `SHAP values for ${caption}` });
  const context = canvas.getContext("2d");
  context.fillStyle = "#14171f";
  context.fillRect(0, 0, SIDE, SIDE);
  if (!image) paint(context, values, grid, grid, false);
  else {
    const picture = element("img", { src: image });
    picture.decode().then(() => {
      context.imageSmoothingEnabled = false;
      context.drawImage(picture, 0, 0, SIDE, SIDE);
      paint(context, values, grid, [picture.naturalHeight, picture.naturalWidth], true);
    });
  }
  return canvas;
}

function paint(context, values, [rows, columns], [height, width], withSigns) {
  // A patch begins at a whole pixel, as it does where the values are computed.
  const edge = (band, bands, pixels) => (Math.ceil((band * pixels) / bands) * SIDE) / pixels;
  const largest = Math.max(...values.map(Math.abs)) || 1;
  const [raises, lowers] = [colour("raises"), colour("lowers")];
  Object.assign(context, { font: "bold 26px sans-serif", textAlign: "center", textBaseline: "middle", lineWidth: 4 });
  values.forEach((value, at) => {
    const [row, column, share] = [Math.floor(at / columns), at % columns, Math.abs(value) / largest];
    const [top, bottom] = [edge(row, rows, height), edge(row + 1, rows, height)];
    const [left, right] = [edge(column, columns, width), edge(column + 1, columns, width)];
    Object.assign(context, { globalAlpha: 0.85 * share, fillStyle: value < 0 ? lowers : raises });
    context.fillRect(left, top, right - left, bottom - top);
    if (!withSigns || share < SMALLEST_SIGNED_SHARE || values.length > MOST_CELLS_WITH_SIGNS) return;
    Object.assign(context, { globalAlpha: 1, fillStyle: "#fff", strokeStyle: "#000a" });
    const sign = [value < 0 ? "−" : "+", (left + right) / 2, (top + bottom) / 2];
    context.strokeText(...sign);
    context.fillText(...sign);
  });
}
