// The objects, and which of them the user has chosen. All that shows them follows `refresh`.
import { cornersOf, fit, view } from "./camera.js";
import { room } from "./cloud.js";
import { $, data, stand } from "./data.js";

export const state = {
  objects: new Map(), // By code.
  chosen: [], // Their codes.
  change: null, // A chosen change since the scan before.
  distances: [], // The vertices of the map of distances to that scan, while it shows.
  alone: true, // Whether what is chosen is isolated, or else only stands out.
};

const listeners = [];
export const onRefresh = (listener) => listeners.push(listener);
export function refresh() {
  for (const listener of listeners) listener();
}

export function setObjects(objects) {
  state.objects = new Map(objects.map((object) => [object.code, object]));
}

export const chosenObjects = () => state.chosen.map((code) => state.objects.get(code));
export const anyChosen = () => state.chosen.length > 0 || state.change !== null;
export const isolating = () => state.alone && anyChosen();

export const nameOf = (object) => object.class ?? (object.seen ? "no name fits" : "not seen");
export const idOf = (object) => ("track" in object ? `track ${object.track}` : `#${object.id}`);
export const scoreOf = (object) => object.score.toFixed(2);
export const scoresEnough = (object) => Number(scoreOf(object)) >= $("score").valueAsNumber;
export const isListed = (object) => scoresEnough(object) || state.chosen.includes(object.code);
export const colourOf = (object) =>
  $("settings").elements.mode.value === "classes" ? object.class_colour : object.colour;

/** Fill the view with what is isolated, or else with the scan. */
export function fitView() {
  if (!isolating()) return fit(cornersOf(room.bounds), 0.97);
  const places = chosenObjects().flatMap((object) => object.corners);
  // A change is told by what stands around it.
  const around = state.change ? 2.5 / data.unit : 0;
  fit([...places, ...(state.change?.points ?? [])].map(stand), 0.55, around);
}

let overview; // The view to return to after something was isolated.

function alter(values) {
  if (!isolating()) overview = { ...view, centre: view.centre.clone() };
  Object.assign(state, values);
  if (isolating()) fitView();
  else Object.assign(view, overview);
  refresh();
}

/** Choose the objects with these codes, and perhaps a change. */
export const choose = (codes, change = null) =>
  alter({ chosen: codes.filter((code) => state.objects.has(code)), change });
export const setAlone = (alone) => alter({ alone });
