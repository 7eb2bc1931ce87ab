// What a click or a drag in the scene does in the editor. The keyboard has a cursor of its own.
import { cloud } from "./cloud.js";
import { $, canvas } from "./data.js";
import { pointsAt, renderer } from "./drawing.js";
import { actions, chooseAt } from "./input.js";
import { act, packed, tell } from "./link.js";
import { refresh } from "./state.js";
import { drawStroke, pointsUnder } from "./strokes.js";

export const hand = { tool: "choose", kind: "object", radius: 12 };
const cursor = { x: canvas.clientWidth / 2, y: canvas.clientHeight / 2 };
let path = []; // Of the stroke that is being drawn.
let dragging = false;

export const paints = () => hand.tool === "brush" || hand.tool === "lasso";
const stroke = () => ({ path, radius: hand.tool === "brush" ? hand.radius : undefined });

/** Change the tool or its settings. */
export function take(settings) {
  Object.assign(hand, settings);
  cancelStroke();
  placeCursor(cursor.x, cursor.y, !$("cursor").hidden && paints());
  refresh();
}

function placeCursor(x, y, shown) {
  const { clamp } = THREE.MathUtils;
  cursor.x = clamp(x, 0, canvas.clientWidth - 1);
  cursor.y = clamp(y, 0, canvas.clientHeight - 1);
  const side = hand.tool === "brush" ? 2 * hand.radius : 9;
  $("cursor").style =
    `left: ${cursor.x}px; top: ${cursor.y}px; width: ${side}px; height: ${side}px`;
  $("cursor").hidden = !shown;
}

export const moveCursor = (dx, dy) => placeCursor(cursor.x + dx, cursor.y + dy, true);

/** Drop the stroke, and tell whether there was one. */
export function cancelStroke() {
  const had = path.length > 0;
  [path, dragging] = [[], false];
  drawStroke(stroke());
  return had;
}

export function finishStroke() {
  if (!path.length) return;
  const marks = pointsUnder(stroke());
  cancelStroke();
  if (marks.includes(1)) act("paint", { points: packed(marks), kind: hand.kind });
  else tell("There is no point under that", true);
}

function extendStroke() {
  path.push([cursor.x, cursor.y]);
  drawStroke(stroke());
}

async function click(x, y, more) {
  if (hand.tool === "choose") return chooseAt(x, y, more);
  if (paints()) return;
  const [point] = pointsAt(x, y);
  if (point === undefined) return tell("There is no point there", true);
  const made = await act(hand.tool, { point: cloud.written[point] });
  if (made && hand.tool === "new") take({ tool: "grow" });
}

/** Click at the keyboard's cursor. For a lasso that adds a corner. */
export function press(more) {
  if (!renderer) return;
  moveCursor(0, 0);
  if (!paints()) return click(cursor.x, cursor.y, more);
  extendStroke();
  if (hand.tool === "brush") finishStroke();
}

actions.click = click;
actions.grab = (event) => {
  const moves = event.button || event.shiftKey || event.ctrlKey || event.altKey || !event.isPrimary;
  if (moves || !paints() || !renderer) {
    cancelStroke();
    return false;
  }
  placeCursor(event.offsetX, event.offsetY, true);
  [path, dragging] = [[], true];
  extendStroke();
  return true;
};
canvas.addEventListener("pointermove", (event) => {
  placeCursor(event.offsetX, event.offsetY, hand.tool === "brush");
  if (dragging) extendStroke();
});
canvas.addEventListener("pointerup", () => dragging && finishStroke());
canvas.addEventListener("pointercancel", cancelStroke);
