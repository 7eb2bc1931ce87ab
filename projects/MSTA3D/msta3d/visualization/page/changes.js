// What changed since the scan before. A chosen change shows where its object is, and where it was.
import { camera } from "./camera.js";
import { $, canvas, data, element, stand } from "./data.js";
import { choose, onRefresh, refresh, state } from "./state.js";

const WHITE = [255, 255, 255];
const BEFORE = [0, 170, 255];
const NOW = [255, 120, 0];
const BRIGHTEST = 0.3; // Metres.
const relative = (xyz) => xyz.map((value, axis) => value - data.origin[axis]);

function describe({ change, track, metres, turn, size, confidence, ...rest }) {
  const degrees = Math.round(THREE.MathUtils.radToDeg(turn ?? 0));
  const parts = [
    `${rest.class}${track === null ? "" : ` track ${track}`}: ${change}`,
    metres && ` by ${metres.toFixed(2)} m`,
    degrees && `, turned ${degrees}°`,
    size && ` · ${size.map((side) => side.toFixed(2)).join(" × ")} m`,
    confidence && ` · ${Math.round(100 * confidence)}%`,
  ];
  return parts.filter(Boolean).join("");
}

/** Return what the scene needs of a change: its text, the old and new points, a path and labels. */
function prepare(change) {
  const [from, to] = [change.before, change.after].map((xyz) => xyz && relative(xyz));
  const [old, now] = [change.shape, change.new_shape].map((shape = []) => shape.map(relative));
  const labels = [
    [from, `${change.class}, ${to ? "before" : "removed"}`],
    [to, `${change.class}, ${from ? "now" : "added"}`],
  ];
  return {
    id: change.id,
    text: describe(change),
    points: [...old, ...now, from, to].filter(Boolean),
    // An object shows by itself where it is now.
    ghost: [
      ...old.map((xyz) => [xyz, WHITE]),
      ...(change.id === null ? now : []).map((xyz) => [xyz, NOW]),
    ],
    path: from && to ? [from, to].map((xyz) => [xyz, WHITE]) : [],
    labels: labels.filter(([xyz]) => xyz),
  };
}

function mapVertices({ places, metres }) {
  return places.map((xyz, index) => {
    const light = 0.4 + 0.6 * Math.min(1, Math.abs(metres[index]) / BRIGHTEST);
    return [relative(xyz), (metres[index] < 0 ? BEFORE : NOW).map((value) => light * value)];
  });
}

function placeLabels() {
  const labels = (state.change?.labels ?? []).flatMap(([xyz, text], index) => {
    const { x, y, z } = stand(xyz).project(camera);
    // The first goes above its place and the second below, so that both show after a small move.
    const style = `left: ${50 + 50 * x}%; top: ${50 - 50 * y}%; margin-top: ${index ? 28 : -52}px`;
    return Math.abs(z) < 1 ? [element("span", { style }, text)] : [];
  });
  $("labels").replaceChildren(...labels);
}

if (data.tracking) {
  const { changes, first, distances } = data.tracking;
  const count = `${changes?.length || "No"} change${changes?.length === 1 ? "" : "s"}`;
  $("changes").hidden = first;
  $("changed").textContent = changes ? count : "Not aligned with the scan before";
  $("map").hidden = !distances;
  $("distances").onchange = ({ target }) => {
    state.distances = target.checked ? mapVertices(distances) : [];
    refresh();
  };
  for (const change of (changes ?? []).map(prepare)) {
    const button = $("changes").appendChild(element("button", {}, change.text));
    button.onclick = () => {
      const own = [...state.objects.values()].filter(({ id }) => id === change.id);
      choose(
        own.map(({ code }) => code),
        change,
      );
    };
    onRefresh(() => button.setAttribute("aria-pressed", state.change === change));
  }
  canvas.addEventListener("drawn", placeLabels);
}
