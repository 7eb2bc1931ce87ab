// Mouse, touch and keys that move the view and choose objects.
import { drag, view, zoom } from "./camera.js";
import { ownerOf } from "./cloud.js";
import { $, canvas } from "./data.js";
import { pointsAt, redraw, renderer } from "./drawing.js";
import { choose, fitView, isListed, state } from "./state.js";

/** Choose the object at a place on the canvas; with `more`, beside those that are chosen. */
export function chooseAt(x, y, more) {
  const objects = pointsAt(x, y).map((point) => state.objects.get(ownerOf(point)));
  const code = objects.find((object) => object && isListed(object))?.code;
  const others = state.chosen.filter((other) => other !== code);
  const had = others.length < state.chosen.length;
  if (more) choose(had ? others : [...others, code]);
  else if (!had || others.length) choose([code]);
}

// `grab` is told of each press, and says whether it keeps the drag from moving the view.
export const actions = { click: chooseAt, grab: () => false };

export function reset() {
  Object.assign(view, { azimuth: 0.5, elevation: 0.9 });
  fitView();
  redraw();
}

const pointers = new Map();
let travel = 0; // How far the pointers moved; a click hardly does.

canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  if (actions.grab(event)) return;
  travel = pointers.size ? Infinity : 0;
  pointers.set(event.pointerId, event);
};
canvas.onpointermove = (event) => {
  const last = pointers.get(event.pointerId);
  if (!last) return;
  pointers.set(event.pointerId, event);
  const [dx, dy] = [event.x - last.x, event.y - last.y];
  const other = [...pointers.values()].find((pointer) => pointer !== event);
  const gap = (pointer) => Math.hypot(pointer.x - other.x, pointer.y - other.y) || 1;
  travel += Math.hypot(dx, dy);
  if (other) zoom(gap(last) / gap(event));
  drag(dx / pointers.size, dy / pointers.size, other || event.shiftKey || event.buttons > 1);
  redraw();
};
canvas.onpointerup = canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
canvas.onclick = (event) => {
  if (travel > 5 || event.detail > 1 || !renderer) return; // A double click is one click.
  actions.click(event.offsetX, event.offsetY, event.shiftKey);
};
canvas.oncontextmenu = (event) => event.preventDefault();
canvas.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    zoom(Math.exp(event.deltaY * (event.deltaMode ? 0.04 : 0.0015)));
    redraw();
  },
  { passive: false },
);
canvas.addEventListener("webglcontextrestored", redraw);

const ARROWS = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] };
const ZOOMS = { "+": 0.8, "=": 0.8, "-": 1.25 };

// The keys work wherever the focus is, unless they mean something there.
addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  const steps = ["range", "radio"].includes(target.type) && (key in ARROWS || key === "Home");
  if (steps || target.type === "text") return;
  if (key in ARROWS) drag(...ARROWS[key], event.shiftKey);
  else if (key in ZOOMS) zoom(ZOOMS[key]);
  else if (key === "Home") reset();
  else if (key === "Escape") choose([]);
  else return;
  event.preventDefault();
  redraw();
});

$("all").onclick = () => {
  choose([]);
  canvas.focus();
};
$("reset").onclick = reset;
