// The editor's link to its server, which holds the result. The page only shows what that answers.
import { cloud } from "./cloud.js";
import { $, data } from "./data.js";
import { tags } from "./drawing.js";
import { choose, refresh, setObjects, state } from "./state.js";

const POLL_MS = 1000;
export const server = data.editing; // Its version, whether it is saved, and the next undo and redo.

const shuffled = new Uint32Array(cloud.count); // Where each of the server's points is here.
for (let point = 0; point < cloud.count; point++) shuffled[cloud.written[point]] = point;

export function tell(text, wrong = false) {
  Object.assign($("told"), { textContent: text, className: wrong ? "wrong" : "" });
}

async function post(path, values) {
  const body = JSON.stringify(values);
  const answer = await fetch(path + location.search, { method: "POST", body })
    .then((response) => response.json())
    .catch(() => ({ error: "The editor has stopped. Start it again, and open its new address." }));
  if (answer.error || answer.told) tell(answer.error ?? answer.told, "error" in answer);
  return answer;
}

function show({ objects, owners, version, saved, undo, redo }) {
  if (version === undefined || (version === server.version && saved === server.saved)) return;
  Object.assign(server, { version, saved, undo, redo });
  if (objects) {
    const text = atob(owners);
    const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
    const pairs = new Uint32Array(bytes.buffer);
    for (let i = 0; i < pairs.length; i += 2) {
      const word = 2 * shuffled[pairs[i]] + 1;
      cloud.tags[word] = (cloud.tags[word] & 0xff000000) | pairs[i + 1];
    }
    tags.needsUpdate = true;
    setObjects(objects);
  }
  if (state.chosen.every((code) => state.objects.has(code))) refresh();
  else choose(state.chosen);
}

let [queue, waiting] = [Promise.resolve(), 0];

/** Run requests one after the other, since each starts from the version that the last one left. */
function inTurn(request) {
  const answer = queue.then(request);
  queue = answer.catch(reportError);
  return answer;
}

const catchUp = async () => show(await post("state", { version: server.version }));

async function whileBusy(work) {
  $("tools").ariaBusy = ++waiting > 0;
  try {
    return await work();
  } finally {
    $("tools").ariaBusy = --waiting > 0;
  }
}

/** Have the server make a step on the objects that are chosen now. Resolves to whether it did. */
export function act(action, values = {}) {
  const chosen = state.chosen;
  const step = async () => {
    const answer = await post("act", { action, version: server.version, chosen, ...values });
    const same = chosen === state.chosen;
    show(answer);
    if (answer.error) await catchUp();
    else if (answer.chosen && same && `${answer.chosen}` !== `${chosen}`) choose(answer.chosen);
    return !answer.error;
  };
  return whileBusy(() => inTurn(step));
}

/** Steps go on meanwhile, since a large scan takes a while. */
export function save() {
  return whileBusy(async () => {
    await queue;
    tell("Saving");
    await post("save", {});
    await inTurn(catchUp);
  });
}

/** Write marks, one for each point here, as the server takes them: a bit each, in base64. */
export function packed(marks) {
  const bits = new Uint8Array(Math.ceil(cloud.count / 8));
  for (let point = 0; point < cloud.count; point++) {
    if (marks[point]) bits[cloud.written[point] >> 3] |= 1 << (cloud.written[point] & 7);
  }
  return btoa(Array.from(bits, (byte) => String.fromCharCode(byte)).join(""));
}

async function poll() {
  if (!document.hidden) await inTurn(catchUp);
  setTimeout(poll, POLL_MS);
}
setTimeout(poll, POLL_MS);
