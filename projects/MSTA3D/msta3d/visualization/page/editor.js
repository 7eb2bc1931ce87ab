// The editor's buttons and keys. Each button states its key in `aria-keyshortcuts`.
import { $, canvas, element } from "./data.js";
import { act, save, server, tell } from "./link.js";
import { chosenObjects, onRefresh, refresh, scoresEnough, setAlone, state } from "./state.js";
import { cancelStroke, finishStroke, hand, moveCursor, paints, press, take } from "./tools.js";

const HINTS = {
  choose: "Click an object to choose it; with Shift, several",
  new: "Click on what should be an object",
  grow: "Click on what the chosen object lacks",
  trim: "Click on what the chosen object has too much",
  brush: "Drag over a surface · Ctrl and drag: turn · [ ]: size",
  lasso: "Draw around points, at any depth · Ctrl and drag: turn · Space: corner · Enter: close",
};
const CURSOR = { KeyW: [0, -1], KeyA: [-1, 0], KeyS: [0, 1], KeyD: [1, 0] };
const COMMANDS = {
  save,
  isolate: () => setAlone(!state.alone),
  confirmAll() {
    if ([...state.objects.values()].every(scoresEnough)) act("confirm_all");
    else tell("Lowest score hides some objects. Set it to 0, and check or delete them", true);
  },
  rename() {
    const names = [...state.objects.values()].map((object) => object.class).filter(Boolean);
    const known = [...new Set([...names, ...server.names])].sort();
    $("names").replaceChildren(...known.map((value) => element("option", { value })));
    $("naming").hidden = false;
    $("name").value = chosenObjects()[0].class ?? "";
    $("name").select();
    $("name").focus();
  },
};

const buttons = [...$("tools").querySelectorAll("button[aria-keyshortcuts]")];
const keysOf = (button) => button.getAttribute("aria-keyshortcuts").split(" ");
for (const button of buttons) {
  const { tool, paint, action, kind, command } = button.dataset;
  button.append(
    " ",
    element("kbd", { ariaHidden: true }, keysOf(button)[0].replace("Control", "Ctrl")),
  );
  button.onclick = (event) => {
    if (event.detail > 1 && action !== "undo" && action !== "redo") return;
    if (tool || paint || event.detail) canvas.focus(); // Space is then for the scene.
    if (tool) take({ tool });
    else if (paint) take({ kind: paint, tool: paints() ? hand.tool : "brush" });
    else if (action) act(action, { kind });
    else COMMANDS[command]();
  };
}

onRefresh(() => {
  for (const button of buttons) {
    const { tool, paint, command, needs = 0 } = button.dataset;
    const held = tool === hand.tool || (paint === hand.kind && paints());
    const pressed = command ? state.alone : held;
    if (tool || paint || command === "isolate") button.setAttribute("aria-pressed", pressed);
    button.disabled = state.chosen.length < needs;
  }
  if (!state.chosen.length && ["grow", "trim"].includes(hand.tool)) take({ tool: "choose" });
  $("undo").title = server.undo ?? "";
  $("redo").title = server.redo ?? "";
  $("save").classList.toggle("due", !server.saved);
  $("hint").textContent = `${HINTS[hand.tool]} · W A S D: cursor · Space: click`;
  canvas.style.cursor = hand.tool === "choose" ? "" : "crosshair";
});

let beforeNaming;
$("name").onfocus = (event) => {
  beforeNaming = event.relatedTarget ?? canvas;
};
$("name").onblur = () => {
  $("naming").hidden = true;
};
$("naming").onsubmit = (event) => {
  event.preventDefault();
  act("rename", { name: $("name").value });
  beforeNaming.focus();
};

/** Do what a key means in the editor, and tell whether it means anything. */
function handle({ key, code, target, shiftKey, ctrlKey, metaKey, repeat }) {
  if (target === $("name")) return key === "Escape" && !beforeNaming.focus();
  const held = `${ctrlKey || metaKey ? "Control+" : ""}${shiftKey && /^[a-z]$/i.test(key) ? "Shift+" : ""}`;
  const name = held + (key.length === 1 ? key.toUpperCase() : key);
  const button = buttons.find((own) => keysOf(own).includes(name));
  const inScene = target === canvas || target === document.body;
  if (button) {
    if (!repeat) button.click();
  } else if (ctrlKey || metaKey) return false;
  else if (code in CURSOR) {
    canvas.focus();
    moveCursor(...CURSOR[code].map((step) => step * (shiftKey ? 2 : 16)));
  } else if (key === "[" || key === "]") {
    take({ radius: THREE.MathUtils.clamp(hand.radius * (key === "]" ? 1.3 : 1 / 1.3), 2, 150) });
  } else if (key === " " && inScene) press(shiftKey);
  else if (key === "Enter" && inScene) finishStroke();
  else return key === "Escape" && cancelStroke();
  return true;
}

document.addEventListener("keydown", (event) => {
  if (!event.altKey && handle(event)) event.preventDefault();
});

state.alone = false;
refresh();
$("tools").ariaBusy = false;
