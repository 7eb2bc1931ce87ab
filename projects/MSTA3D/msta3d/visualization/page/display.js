// Brings the scene and its caption in line with the settings and with what is chosen.
import { room } from "./cloud.js";
import { $, data, element, FIRST_STRUCTURE, format, NOTHING, up } from "./data.js";
import * as gpu from "./drawing.js";
import {
  anyChosen,
  choose,
  chosenObjects,
  colourOf,
  idOf,
  isListed,
  isolating,
  nameOf,
  onRefresh,
  refresh,
  scoresEnough,
  state,
} from "./state.js";

const MODES = ["colour", "instances", "classes", "fine", "coarse"];
const EDGES = [..."011223304556677404152637"]; // Their ends, among a box's corners.
const form = $("settings");

const structure = Object.entries(data.structure).map(([name, rgb]) => {
  const box = element("input", { type: "checkbox", checked: true });
  const swatch = element("i", { style: `background: rgb(${rgb})` });
  $("structure").append(element("label", {}, box, swatch, name));
  return { box, rgb };
});

/** Return each owner's colour and how it is drawn, by its code. */
export function looks() {
  const table = [];
  table[NOTHING] = [...data.grey.map((value) => 0.7 * value), gpu.SHOWN];
  for (const [k, { box, rgb }] of structure.entries()) {
    table[FIRST_STRUCTURE + k] = [...rgb, box.checked ? gpu.SHOWN : gpu.HIDDEN];
  }
  for (const [code, object] of state.objects) {
    const how = scoresEnough(object) ? gpu.SHOWN : gpu.GREYED;
    table[code] = [...colourOf(object), state.chosen.includes(code) ? gpu.CHOSEN : how];
  }
  return table;
}

/** Return the vertices of an object's box, as far as it lies under the cut. */
function boxOf(object, cut) {
  const corners = object.corners.map((xyz) => new THREE.Vector3(...xyz));
  if (corners[0].dot(up) > cut) return [];
  for (const corner of corners) corner.addScaledVector(up, Math.min(0, cut - corner.dot(up)));
  return EDGES.map((corner) => [corners[corner].toArray(), colourOf(object)]);
}

export function runnersUp({ runners_up = [] }) {
  const names = runners_up.map((name) => `${name.class} ${Math.round(100 * name.probability)}%`);
  return names.length ? ` · runners-up: ${names.join(", ")}` : "";
}

function describe(object) {
  const [length, width, height] = object.size.map((metres) => `${metres.toFixed(2)} m`);
  const parts = [
    `${nameOf(object)} ${idOf(object)}`,
    `${format(object.points)} points`,
    `length ${length}, width ${width}, height ${height}`,
    `heading ${Math.round(THREE.MathUtils.radToDeg(object.heading))}°`,
    `centre ${object.centre.map((value) => value.toFixed(2)).join(", ")}`,
    object.storey >= 0 && `storey ${object.storey}`,
    object.confirmed && "confirmed",
  ];
  return parts.filter(Boolean).join(" · ") + runnersUp(object);
}

function caption() {
  const objects = chosenObjects();
  if (state.change) return state.change.text;
  return objects.length > 1 ? `${objects.length} objects` : objects.map(describe).join();
}

onRefresh(() => {
  const height = $("level").value * (room.bounds.max.z - room.bounds.min.z);
  const cut = $("cut").checked ? room.bounds.min.z + height : 3e38;
  gpu.setLooks(looks());
  gpu.uniforms.cut.value = cut;
  gpu.uniforms.mode.value = MODES.indexOf(form.elements.mode.value);
  gpu.uniforms.alone.value = isolating() || state.distances.length > 0;
  gpu.uniforms.stressed.value = anyChosen() && !isolating();

  const listed = isolating() ? chosenObjects() : [...state.objects.values()].filter(isListed);
  const boxed = $("boxes").checked ? listed : isolating() ? [] : chosenObjects();
  const boxes = boxed.flatMap((object) => boxOf(object, isolating() ? Infinity : cut));
  gpu.setVertices(gpu.lines, [...boxes, ...(state.change?.path ?? [])]);
  gpu.setVertices(gpu.ghost, state.change?.ghost ?? state.distances);

  $("scoreText").value = $("score").valueAsNumber.toFixed(2);
  $("levelText").value = `${(height * data.unit).toFixed(1)} m`;
  $("sizeText").value = `${$("size").valueAsNumber.toFixed(1)}×`;
  $("all").hidden = !anyChosen();
  $("status").textContent = caption();
  gpu.redraw();
});

form.elements.mode[0].disabled = !data.coloured;
form.elements.mode[3].disabled = form.elements.mode[4].disabled = !data.superpoints;
if (!data.objects.length) form.elements.mode.value = data.coloured ? "colour" : "coarse";
$("structure").hidden = !structure.length;
$("cut").checked = room.ceiling;
$("level").oninput = () => {
  $("cut").checked = true;
};
$("score").oninput = () => {
  if (!chosenObjects().every(scoresEnough)) choose([]);
};
form.oninput = refresh;
form.onsubmit = (event) => event.preventDefault();
