// The brush and the lasso: a shape on the screen, and the points under it.
import { aim, camera } from "./camera.js";
import { cloud, ownerOf, room } from "./cloud.js";
import { canvas, data, element, up, upright } from "./data.js";
import { looks } from "./display.js";
import { CHOSEN, HIDDEN, pointsInFront, uniforms } from "./drawing.js";
import { isolating } from "./state.js";

const BRUSH_DEPTH = 0.06; // Metres behind the surface.
const overlay = element("canvas", { id: "overlay" });
canvas.after(overlay);
const pen = overlay.getContext("2d", { willReadFrequently: true });

/** Draw a stroke: its `path` of places, and for a brush its `radius`. */
export function drawStroke({ path, radius }) {
  Object.assign(overlay, { width: canvas.clientWidth, height: canvas.clientHeight });
  Object.assign(pen, { lineCap: "round", lineJoin: "round", lineWidth: 2 * (radius ?? 1) });
  pen.fillStyle = pen.strokeStyle = "#fff";
  // The small step gives a single place a dot.
  for (const [x, y] of path.slice(0, 1)) pen.moveTo(x + 0.01, y);
  for (const place of path) pen.lineTo(...place);
  if (!radius) pen.fill("evenodd");
  pen.stroke();
}

/**
 * Mark the points under a stroke. What is hidden, cut off or only a trace stays out. A lasso goes
 * through all else; a brush stays on the surface in front.
 */
export function pointsUnder(stroke) {
  drawStroke(stroke);
  const { width, height } = overlay;
  const ink = pen.getImageData(0, 0, width, height).data;
  const front = stroke.radius && pointsInFront();
  aim();
  const matrix = new THREE.Matrix4()
    .makeRotationFromQuaternion(upright)
    .premultiply(camera.matrixWorldInverse)
    .premultiply(camera.projectionMatrix).elements;
  const { xyz, count } = cloud;
  const row = (k, i) =>
    matrix[k] * xyz[3 * i] +
    matrix[k + 4] * xyz[3 * i + 1] +
    matrix[k + 8] * xyz[3 * i + 2] +
    matrix[k + 12];
  const depthAt = (x, y) => (front(x, y) < 0 ? Infinity : row(3, front(x, y)));
  const reach = Math.max(BRUSH_DEPTH / data.unit, 3 * room.spacing);
  const [table, alone, marks] = [looks(), isolating(), new Uint8Array(count)];
  for (let i = 0; i < count; i++) {
    const depth = row(3, i);
    const x = Math.floor(((1 + row(0, i) / depth) * width) / 2);
    const y = Math.floor(((1 - row(1, i) / depth) * height) / 2);
    if (depth < camera.near || x < 0 || x >= width || !ink[4 * (y * width + x) + 3]) continue;
    const how = table[ownerOf(i)][3];
    const level = xyz[3 * i] * up.x + xyz[3 * i + 1] * up.y + xyz[3 * i + 2] * up.z;
    if (alone ? how !== CHOSEN : how === HIDDEN || level > uniforms.cut.value) continue;
    // Its neighbours count too, or what shows through a gap between points would be painted.
    const near = front && [-2, 2].flatMap((d) => [depthAt(x + d, y), depthAt(x, y + d)]);
    marks[i] = !front || depth <= Math.min(depthAt(x, y), ...near) + reach;
  }
  return marks;
}
