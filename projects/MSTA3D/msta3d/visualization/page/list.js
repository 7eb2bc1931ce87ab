// The list of objects.
import { $, element, format } from "./data.js";
import { runnersUp } from "./display.js";
import { choose, colourOf, idOf, isListed, nameOf, onRefresh, scoreOf, state } from "./state.js";

// By its box's surface, a flat object has a size too.
const surface = ({ size: [a, b, c] }) => a * b + b * c + c * a;
const ORDERS = {
  name: (a, b) => nameOf(a).localeCompare(nameOf(b)),
  id: (a, b) => (a.track ?? a.id) - (b.track ?? b.id),
  size: (a, b) => surface(b) - surface(a),
  score: (a, b) => b.score - a.score,
};
const list = $("objects");
const rows = new Map(); // Buttons by code. They last, so that one can keep the focus.
let [order, direction] = ["id", 1];
let [sorted, lastChosen] = [null, null];
let place; // The code of the row that Tab leads to.

function newRow(code) {
  const cells = ["i", "span", "small", "small", "data"].map((tag) => element(tag));
  const row = element("button", { value: code }, ...cells.flatMap((cell) => [cell, " "]));
  row.onclick = (event) => {
    if (event.detail > 1) return; // A double click is one click.
    const others = state.chosen.filter((other) => other !== code);
    const had = others.length < state.chosen.length;
    if (event.shiftKey) choose(had ? others : [...others, code]);
    else choose(had && !others.length ? [] : [code]);
  };
  row.onfocus = () => setPlace(code);
  row.tabIndex = -1;
  return row;
}

function setPlace(code) {
  rows.get(place)?.setAttribute("tabindex", -1);
  rows.get(code)?.setAttribute("tabindex", 0);
  place = code;
}

/** Give each object a row, in order. */
function arrange() {
  const focused = list.contains(document.activeElement);
  const at = [...list.children].indexOf(rows.get(place));
  const objects = [...state.objects.values()].sort((a, b) => direction * ORDERS[order](a, b));
  for (const object of objects) {
    if (!rows.has(object.code)) rows.set(object.code, newRow(object.code));
    const row = rows.get(object.code);
    const size = object.size.map((metres) => metres.toFixed(metres < 9.95 ? 1 : 0)).join("×");
    const score = object.confirmed ? "✓" : scoreOf(object);
    for (const [k, text] of [nameOf(object), idOf(object), size, score].entries()) {
      row.children[k + 1].textContent = text;
    }
    row.title = nameOf(object) + runnersUp(object);
  }
  list.replaceChildren(...objects.map(({ code }) => rows.get(code)));
  if (!state.objects.has(place)) setPlace(objects.at(Math.min(at, objects.length - 1))?.code);
  if (at < 0) setPlace(objects[0]?.code);
  if (focused) rows.get(place)?.focus();
  for (const heading of $("order").children) {
    heading.setAttribute("aria-pressed", heading.value === order);
  }
  sorted = state.objects;
}

const visibleRows = () => [...list.children].filter((row) => !row.hidden);

onRefresh(() => {
  if (sorted !== state.objects) arrange();
  for (const [code, object] of state.objects) {
    const row = rows.get(code);
    row.firstChild.style.background = `rgb(${colourOf(object)})`;
    row.hidden = !isListed(object);
    row.setAttribute("aria-pressed", state.chosen.includes(code));
  }
  if (lastChosen !== state.chosen && state.chosen.length) {
    setPlace(state.chosen.at(-1));
    rows.get(place).scrollIntoView({ block: "nearest" });
  }
  lastChosen = state.chosen;
  const [shown, all] = [visibleRows(), state.objects.size];
  if (rows.get(place)?.hidden && shown.length) setPlace(Number(shown[0].value));
  const part = shown.length < all ? `${format(shown.length)} of ` : "";
  $("count").textContent = `${part}${all ? format(all) : "No"} object${all === 1 ? "" : "s"}`;
  const confirmed = [...state.objects.values()].filter((object) => object.confirmed).length;
  if (confirmed) $("count").append(`, ${format(confirmed)} confirmed`);
});

for (const heading of $("order").children) {
  heading.onclick = () => {
    [order, direction] = [heading.value, heading.value === order ? -direction : 1];
    arrange();
    list.scrollTop = 0;
  };
}

list.onkeydown = (event) => {
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!step || event.shiftKey) return;
  event.preventDefault();
  const shown = visibleRows();
  const next = shown[shown.indexOf(event.target) + step];
  next?.focus();
  if (next && state.chosen.length === 1 && !event.ctrlKey) choose([Number(next.value)]);
};
