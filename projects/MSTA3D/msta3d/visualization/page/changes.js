// What changed since the scan before. A chosen change shows where its object is, and where it was.
import { camera } from "./camera.js";
import { $, canvas, data, element, stand } from "./data.js";
import { choose, onRefresh, state } from "./state.js";

const WHITE = [255, 255, 255];
const relative = (xyz) => xyz.map((value, axis) => value - data.origin[axis]);

/** Return what the scene needs of a change: its text, the old points, a path and labels. */
function prepare({ change, track, metres, before, after, shape = [], ...rest }) {
  const [from, to] = [before, after].map((xyz) => xyz && relative(xyz));
  const points = shape.map(relative);
  const labels = [
    [from, `${rest.class}, ${to ? "before" : "removed"}`],
    [to, `${rest.class}, ${from ? "now" : "added"}`],
  ];
  return {
    id: rest.id,
    text: `${rest.class} track ${track}: ${change}${metres ? ` by ${metres.toFixed(2)} m` : ""}`,
    points: [...points, from, to].filter(Boolean),
    ghost: points.map((xyz) => [xyz, WHITE]),
    path: from && to ? [from, to].map((xyz) => [xyz, WHITE]) : [],
    labels: labels.filter(([xyz]) => xyz),
  };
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
  const { changes, first } = data.tracking;
  const count = `${changes?.length || "No"} change${changes?.length === 1 ? "" : "s"}`;
  $("changes").hidden = first;
  $("changed").textContent = changes ? count : "Not aligned with the scan before";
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
