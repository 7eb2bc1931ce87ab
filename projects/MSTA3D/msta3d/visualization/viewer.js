// The points go to the GPU once. Every setting is a uniform or a row in a small table of objects.
const { Vector3, Vector4, Box3, MathUtils } = THREE;
const $ = (id) => document.getElementById(id);
const format = (number) => number.toLocaleString("en");
const MODES = ["colour", "instances", "classes", "fine", "coarse"];
const SHADES = 255; // Superpoint colours. The next value means "no superpoint".
const TABLE_WIDTH = 1024;
const FIELD_OF_VIEW = 40;
const SAMPLE = 50000;
const SLOW_FRAME_MS = 40;

const data = JSON.parse($("scene").textContent);
const { palette } = data;
// Points refer to an object by its row, which differs from its id where ids were kept with gaps.
const objects = data.objects.map((object, row) => ({
  ...object,
  row,
  class: object.class ?? (object.seen ? "no name fits" : "not seen"),
}));
const structure = Object.entries(data.structure); // Names and colours; none if it is unknown.
const canvas = document.querySelector("canvas");
const form = $("settings");
const up = new Vector3(...data.up);
const upright = new THREE.Quaternion().setFromUnitVectors(up, new Vector3(0, 0, 1));
const toScene = (xyz) => new Vector3(...xyz).sub(new Vector3(...data.origin));

// ---- The points

/** Decode five words a point and shuffle the points, so that any start is an even sample. */
function readPoints() {
  const text = atob($("points").textContent);
  $("points").remove();
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const words = new Uint32Array(bytes.buffer);
  const count = words.length / 5;
  const [xyz, tags] = [new Uint32Array(3 * count), new Uint32Array(2 * count)];
  for (let i = count - 1; i >= 0; i--) {
    const pick = 5 * Math.floor(MathUtils.seededRandom() * (i + 1));
    for (let k = 0; k < 5; k++) {
      if (k < 3) xyz[3 * i + k] = words[pick + k];
      else tags[2 * i + k - 3] = words[pick + k];
      words[pick + k] = words[5 * i + k];
    }
  }
  return { count, xyz: new Float32Array(xyz.buffer), tags: new Uint8Array(tags.buffer) };
}

/** Find the upright bounds without far strays, the points' spacing and whether there is a ceiling. */
function survey({ count, xyz }) {
  const quantile = (values, q) =>
    Float64Array.from(values).sort()[Math.floor(q * (values.length - 1))] ?? 0;
  const all = Array.from({ length: Math.min(count, SAMPLE) }, (_, i) =>
    new Vector3().fromArray(xyz, 3 * i).applyQuaternion(upright),
  );
  const reach =
    8 *
      quantile(
        all.map((p) => p.length()),
        0.75,
      ) || Infinity;
  const sample = all.filter((p) => p.length() <= reach);
  const corner = (q) =>
    new Vector3(
      ...["x", "y", "z"].map((k) =>
        quantile(
          sample.map((p) => p[k]),
          q,
        ),
      ),
    );
  const bounds = new Box3(corner(0.002), corner(0.998));
  const size = bounds.getSize(new Vector3());
  const span = size.length() || 1 / data.unit;
  const cells = (points, edge, depth) =>
    new Set(
      points.map(
        (p) =>
          Math.floor(p.x / edge) +
          4096 * (Math.floor(p.y / edge) + 4096 * depth * Math.floor(p.z / edge)),
      ),
    ).size;
  const edge = span / Math.max(20, Math.sqrt(sample.length) / 3);
  const top = sample.filter((p) => p.z > bounds.min.z + 0.85 * size.z);
  return {
    bounds,
    span,
    spacing: edge * Math.sqrt(cells(sample, edge, 1) / count) || 0,
    // A ceiling covers much of the plan; tops of walls do not.
    ceiling:
      size.z * data.unit > 1.8 && cells(top, span / 40, 0) > 0.5 * cells(sample, span / 40, 0),
  };
}

const cloud = readPoints();
const room = survey(cloud);

// ---- Drawing

// Rows: the superpoint shades, grey, each object, the structure. Alpha says whether one is shown.
const FIRST_STRUCTURE = SHADES + 1 + objects.length;
const tableRows = Math.ceil((FIRST_STRUCTURE + structure.length) / TABLE_WIDTH);
const table = new THREE.DataTexture(
  new Uint8Array(4 * TABLE_WIDTH * tableRows),
  TABLE_WIDTH,
  tableRows,
);
[...palette.slice(0, SHADES), data.grey].forEach((rgb, row) => table.image.data.set(rgb, 4 * row));

const uniforms = Object.fromEntries(
  Object.entries({
    table,
    up,
    mode: 0,
    isolated: 0,
    cut: 0,
    size: 0,
    pixels: 1,
    picking: false,
  }).map(([name, value]) => [name, { value }]),
);

const pointMaterial = new THREE.ShaderMaterial({
  uniforms,
  vertexShader: `
    attribute vec4 look; // Colour, fine shade.
    attribute vec4 owner; // The table's row, counted from grey, in three bytes; coarse shade.
    uniform sampler2D table;
    uniform vec3 up;
    uniform int mode, isolated;
    uniform float cut, size, pixels;
    uniform bool picking;
    varying vec3 tint;
    vec4 row(int i) { return texelFetch(table, ivec2(i % ${TABLE_WIDTH}, i / ${TABLE_WIDTH}), 0); }
    void main() {
      int id = int(owner.x) + 256 * int(owner.y) + 65536 * int(owner.z);
      vec4 object = row(${SHADES} + id);
      bool structure = id > ${objects.length};
      if (mode == 0) tint = look.rgb / 255.0;
      else if (mode > 2) tint = row(int(mode == 3 ? look.w : owner.w)).rgb;
      else tint = object.a > 0.0 ? object.rgb : 0.7 * row(${SHADES}).rgb;
      gl_Position = projectionMatrix * modelViewMatrix * vec4(position, 1.0);
      gl_PointSize = clamp(size / gl_Position.w, 1.5 * pixels, 24.0 * pixels);
      bool chosen = isolated > 0 && id == isolated, faint = isolated > 0 && !chosen;
      if (faint) { // The rest stays as a trace behind the isolated object.
        tint = vec3(0.24, 0.27, 0.33);
        gl_PointSize = 1.5 * pixels;
        if (gl_Position.z > -gl_Position.w) gl_Position.z = 0.999999 * gl_Position.w;
      }
      if (picking) tint = object.a > 0.0 && !faint && !structure ? owner.xyz / 255.0 : vec3(0.0);
      bool hidden = !chosen && dot(position, up) > cut || faint && gl_VertexID > ${2 * SAMPLE};
      if (hidden || structure && object.a == 0.0) gl_Position = vec4(2.0, 2.0, 2.0, 1.0);
    }`,
  fragmentShader: `
    varying vec3 tint;
    void main() {
      if (length(gl_PointCoord - 0.5) > 0.55) discard;
      gl_FragColor = vec4(tint, 1.0);
    }`,
});

const geometry = new THREE.BufferGeometry();
const tags = new THREE.InterleavedBuffer(cloud.tags, 8);
geometry.setAttribute("position", new THREE.BufferAttribute(cloud.xyz, 3));
geometry.setAttribute("look", new THREE.InterleavedBufferAttribute(tags, 4, 0));
geometry.setAttribute("owner", new THREE.InterleavedBufferAttribute(tags, 4, 4));
const points = new THREE.Points(geometry, pointMaterial);
const boxes = new THREE.LineSegments(
  undefined,
  new THREE.LineBasicMaterial({
    vertexColors: true,
    depthTest: false, // Else the points of a flat object would cover its box.
  }),
);
boxes.renderOrder = 1;
points.frustumCulled = boxes.frustumCulled = false;
const scene = new THREE.Scene().add(points, boxes);
scene.quaternion.copy(upright);

// A second pass darkens what lies behind its neighbours, so that shapes show in a flat colour.
const target = new THREE.WebGLRenderTarget(1, 1, {
  depthTexture: new THREE.DepthTexture(1, 1, THREE.FloatType),
});
const shading = new THREE.Mesh(
  new THREE.PlaneGeometry(2, 2),
  new THREE.ShaderMaterial({
    uniforms: {
      image: { value: target.texture },
      depths: { value: target.depthTexture },
      pixels: uniforms.pixels,
    },
    vertexShader: "void main() { gl_Position = vec4(position, 1.0); }",
    fragmentShader: `
    uniform sampler2D image, depths;
    uniform float pixels;
    // With a distant far plane, this is inversely proportional to the distance.
    float nearness(vec2 at) { return 1.0 - texture(depths, at / vec2(textureSize(depths, 0))).r; }
    void main() {
      float here = nearness(gl_FragCoord.xy), behind = 0.0;
      for (int i = 0; i < 8; i++) {
        vec2 offset = vec2(cos(0.785 * float(i)), sin(0.785 * float(i))) * (i % 2 == 0 ? 2.0 : 4.0);
        behind += clamp(nearness(gl_FragCoord.xy + offset * pixels) / max(here, 1e-6) - 1.0, 0.0, 0.03);
      }
      vec4 colour = texelFetch(image, ivec2(gl_FragCoord.xy), 0);
      gl_FragColor = vec4(colour.rgb * (here < 1e-5 ? 1.0 : exp(-6.0 * behind)), colour.a);
    }`,
  }),
);
shading.frustumCulled = false;

const camera = new THREE.PerspectiveCamera(FIELD_OF_VIEW);
camera.up.set(0, 0, 1);
const view = { centre: new Vector3(), distance: 1, azimuth: 0, elevation: 0 };
const renderer =
  canvas.getContext("webgl2", { antialias: false }) &&
  new THREE.WebGLRenderer({ canvas, alpha: true });

/** Draw `count` points into the off-screen target. */
function drawPoints(count) {
  const { centre, distance, azimuth, elevation } = view;
  const [flat, high] = [Math.cos(elevation), Math.sin(elevation)];
  camera.position
    .set(-flat * Math.sin(azimuth), -flat * Math.cos(azimuth), high)
    .multiplyScalar(distance)
    .add(centre);
  camera.lookAt(centre);
  Object.assign(camera, { near: distance / 50, far: 100 * (distance + room.span) });
  camera.updateProjectionMatrix();
  const focal = (canvas.height / 2) * camera.projectionMatrix.elements[5];
  uniforms.size.value =
    1.7 * $("size").value * room.spacing * focal * Math.sqrt(cloud.count / count || 1);
  geometry.setDrawRange(0, count);
  renderer.setRenderTarget(target);
  renderer.render(scene, camera);
}

// While the view changes, a slow GPU gets as many points as it keeps up with; at rest, all.
let budget = Math.min(cloud.count, 500000);
let [requested, running, resting] = [false, false, 0];

function draw(count) {
  drawPoints(count);
  renderer.setRenderTarget(null);
  renderer.render(shading, camera);
}

function redraw() {
  requested = true;
  canvas.ariaBusy = true;
  clearTimeout(resting);
  if (!running && renderer) requestAnimationFrame(frame);
  running = true;
}

function frame(now, before) {
  if (before && requested) {
    const wanted = now - before > SLOW_FRAME_MS ? 0.6 * budget : 1.1 * budget;
    budget = Math.min(cloud.count, Math.max(SAMPLE, Math.round(wanted)));
  }
  running = requested;
  if (requested) {
    requested = false;
    draw(budget);
    requestAnimationFrame((next) => frame(next, now));
  } else {
    resting = setTimeout(
      () => {
        if (budget < cloud.count) draw(cloud.count);
        canvas.ariaBusy = false;
      },
      budget < cloud.count ? 250 : 0,
    );
  }
}

function resize() {
  const [width, height] = [canvas.clientWidth || 1, canvas.clientHeight || 1];
  uniforms.pixels.value = Math.min(devicePixelRatio, 2);
  renderer?.setDrawingBufferSize(width, height, uniforms.pixels.value);
  target.setSize(canvas.width, canvas.height);
  camera.aspect = width / height;
  redraw();
}

/** Return the row of the object nearest to a click and within a few pixels of it, or -1. */
function objectAt({ offsetX, offsetY }) {
  const [radius, scale, lines] = [
    Math.round(4 * uniforms.pixels.value),
    uniforms.pixels.value,
    boxes.visible,
  ];
  const side = 2 * radius + 1;
  const area = new Vector4(
    offsetX * scale - radius,
    canvas.height - offsetY * scale - radius,
    side,
    side,
  ).floor();
  const found = new Uint8Array(4 * side * side);
  [uniforms.picking.value, boxes.visible] = [true, false];
  drawPoints(cloud.count);
  renderer.readRenderTargetPixels(target, ...area.toArray(), found);
  [uniforms.picking.value, boxes.visible] = [false, lines];
  let [best, nearest] = [0, Infinity];
  new Uint32Array(found.buffer).forEach((pixel, i) => {
    const distance = Math.hypot((i % side) - radius, Math.floor(i / side) - radius);
    if (pixel && distance < nearest) [best, nearest] = [pixel & 0xffffff, distance];
  });
  return best - 1;
}

// ---- Settings and the list of objects

let isolated = -1;
const boundsOf = ({ row }) =>
  new Box3().setFromPoints(
    data.corners[row].map((xyz) => new Vector3(...xyz).applyQuaternion(upright)),
  );

const buttons = objects.map((object) => {
  const button = $("objects").appendChild(document.createElement("button"));
  const parts = {
    i: "",
    span: object.class,
    small: `#${object.id}${"track" in object ? `, track ${object.track}` : ""}`,
    data: object.score.toFixed(2),
  };
  for (const [tag, textContent] of Object.entries(parts)) {
    button.append(Object.assign(document.createElement(tag), { textContent }), " ");
  }
  button.title = object.class + runnersUp(object);
  button.onclick = () => isolate(object.row === isolated ? -1 : object.row);
  return button;
});

const switches = structure.map(([name, rgb]) => {
  const label = $("structure").appendChild(document.createElement("label"));
  const box = Object.assign(document.createElement("input"), { type: "checkbox", checked: true });
  const swatch = document.createElement("i");
  swatch.style.background = `rgb(${rgb})`;
  label.append(box, swatch, name);
  return box;
});

/** List what changed since the scan before. A click shows the object, or where it was. */
function listChanges({ changes, first }) {
  const count = `${changes?.length || "No"} change${changes?.length === 1 ? "" : "s"}`;
  $("changes").hidden = first;
  $("changed").textContent = changes ? count : "Not aligned with the scan before";
  for (const change of changes ?? []) {
    const button = $("changes").appendChild(document.createElement("button"));
    const far = change.metres ? ` by ${change.metres.toFixed(2)} m` : "";
    button.textContent = `${change.class}, track ${change.track}: ${change.change}${far}`;
    button.onclick = () => {
      if (change.id !== null) return isolate(change.id);
      if (isolated >= 0) isolate(-1);
      view.centre.copy(toScene(change.here).applyQuaternion(upright));
      view.distance = 4 / data.unit;
      redraw();
    };
  }
}

function runnersUp({ runners_up = [] }) {
  const names = runners_up.map((name) => `${name.class} ${Math.round(100 * name.probability)}%`);
  return names.length ? ` · runners-up: ${names.join(", ")}` : "";
}

function describe(object) {
  const [length, width, height] = object.size.map((metres) => `${metres.toFixed(2)} m`);
  const parts = [
    `${object.class} #${object.id}`,
    `${format(object.points)} points`,
    `length ${length}, width ${width}, height ${height}`,
    `heading ${Math.round(MathUtils.radToDeg(object.heading))}°`,
    `centre ${object.centre.map((value) => value.toFixed(2)).join(", ")}`,
    `storey ${object.storey}`,
  ];
  return parts.join(" · ") + runnersUp(object);
}

function showBoxes(shown, colourOf) {
  const [ends, colours] = [[], []];
  for (const object of shown) {
    // The ends of the twelve edges.
    for (const corner of "011223304556677404152637") {
      ends.push(...data.corners[object.row][corner]);
      colours.push(...colourOf(object));
    }
  }
  boxes.geometry.dispose();
  boxes.geometry = new THREE.BufferGeometry()
    .setAttribute("position", new THREE.Float32BufferAttribute(ends, 3))
    .setAttribute("color", new THREE.Uint8BufferAttribute(colours, 3, true));
  boxes.visible = shown.length > 0;
}

/** Bring the page and the GPU in line with the settings. */
function update() {
  const mode = form.elements.mode.value;
  const colourOf = (object) =>
    mode === "classes" ? (palette[object.label] ?? data.grey) : data.colours[object.row];
  const passes = (object) => object.score >= $("score").valueAsNumber;
  if (isolated >= 0 && !passes(objects[isolated])) return isolate(-1);
  const shown = objects.filter(passes);
  for (const object of objects) {
    const button = buttons[object.row];
    const entry = [...colourOf(object), 255 * passes(object)];
    table.image.data.set(entry, 4 * (SHADES + 1 + object.row));
    button.firstChild.style.background = `rgb(${colourOf(object)})`;
    button.hidden = !passes(object);
    button.setAttribute("aria-pressed", object.row === isolated);
    button.tabIndex = object === (objects[isolated] ?? shown[0]) ? 0 : -1;
  }
  structure.forEach(([, rgb], k) =>
    table.image.data.set([...rgb, 255 * switches[k].checked], 4 * (FIRST_STRUCTURE + k)),
  );
  table.needsUpdate = true;
  showBoxes(!$("boxes").checked ? [] : isolated < 0 ? shown : [objects[isolated]], colourOf);

  const height = $("level").value * (room.bounds.max.z - room.bounds.min.z);
  uniforms.cut.value = $("cut").checked ? room.bounds.min.z + height : 3e38;
  uniforms.mode.value = MODES.indexOf(mode);
  uniforms.isolated.value = isolated + 1;
  $("scoreText").value = $("score").valueAsNumber.toFixed(2);
  $("levelText").value = `${(height * data.unit).toFixed(1)} m`;
  $("sizeText").value = `${$("size").valueAsNumber.toFixed(1)}×`;
  const part = shown.length < objects.length ? `${format(shown.length)} of ` : "";
  $("count").textContent =
    `${part}${objects.length ? format(objects.length) : "No"} object${objects.length === 1 ? "" : "s"}`;
  $("all").hidden = isolated < 0;
  $("status").textContent = !renderer
    ? "This browser has no WebGL 2, which drawing the scan needs."
    : isolated < 0
      ? ""
      : describe(objects[isolated]);
  redraw();
}

let overview; // The view to return to after an isolated object.

function isolate(id) {
  if (isolated < 0) overview = { ...view, centre: view.centre.clone() };
  isolated = id;
  if (id < 0) Object.assign(view, overview);
  else fit();
  buttons[id]?.scrollIntoView({ block: "nearest" });
  update();
}

// ---- Moving the camera

/** Fill the view with the isolated object, or else with the scan. */
function fit() {
  const box = isolated < 0 ? room.bounds : boundsOf(objects[isolated]);
  const radius = box.getSize(new Vector3()).length() / 2 || room.span / 2;
  const slope = Math.tan(MathUtils.degToRad(FIELD_OF_VIEW / 2)) * Math.min(1, camera.aspect);
  box.getCenter(view.centre);
  view.distance = ((isolated < 0 ? 0.95 : 2) * radius) / slope;
}

function reset() {
  Object.assign(view, { azimuth: 0.5, elevation: 0.9 });
  fit();
  redraw();
}

/** Turn about the centre or shift it, by a drag of so many pixels. */
function drag(dx, dy, shift) {
  if (shift) {
    const scale = (2 * view.distance) / camera.projectionMatrix.elements[5] / canvas.clientHeight;
    view.centre.add(new Vector3(-dx * scale, dy * scale, 0).applyQuaternion(camera.quaternion));
  } else {
    view.azimuth += dx / 150;
    view.elevation = MathUtils.clamp(view.elevation + dy / 150, -1.57, 1.57);
  }
  redraw();
}

function zoom(factor) {
  view.distance = MathUtils.clamp(view.distance * factor, room.span / 1000, room.span * 100);
  redraw();
}

const pointers = new Map();
let travel = 0; // How far the pointers moved; a click hardly does.

canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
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
};
canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
canvas.onpointerup = (event) => {
  if (!pointers.delete(event.pointerId) || travel > 5 || event.button || !renderer) return;
  const id = objectAt(event);
  if (id !== isolated) isolate(id);
};
canvas.oncontextmenu = (event) => event.preventDefault();
canvas.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    zoom(Math.exp(event.deltaY * (event.deltaMode ? 0.04 : 0.0015)));
  },
  { passive: false },
);
canvas.addEventListener("webglcontextrestored", redraw);

const ARROWS = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] };
const ZOOMS = { "+": 0.8, "=": 0.8, "-": 1.25 };
canvas.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key in ARROWS) drag(...ARROWS[event.key], event.shiftKey);
  else if (event.key in ZOOMS) zoom(ZOOMS[event.key]);
  else if (event.key === "Home") reset();
  else return;
  event.preventDefault();
};
$("objects").onkeydown = (event) => {
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const listed = buttons.filter((button) => !button.hidden);
  listed[listed.indexOf(event.target) + step]?.focus();
};
document.onkeydown = (event) => {
  if (event.key === "Escape") isolate(-1);
};
$("all").onclick = () => {
  isolate(-1);
  canvas.focus();
};
$("reset").onclick = reset;
$("level").oninput = () => ($("cut").checked = true);
form.oninput = update;
form.onsubmit = (event) => event.preventDefault();

// ---- Start

document.title = `${data.title} · MSTA3D`;
$("title").textContent = data.title;
$("summary").textContent = [
  `${format(data.points)} points`,
  data.finite < data.points && `${format(data.points - data.finite)} without a position or hidden`,
  cloud.count < data.finite && `thinned to ${format(cloud.count)} on this page`,
]
  .filter(Boolean)
  .join(", ");
form.elements.mode[0].disabled = !data.coloured;
form.elements.mode[3].disabled = form.elements.mode[4].disabled = !data.superpoints;
if (!objects.length) form.elements.mode.value = data.coloured ? "colour" : "coarse";
$("structure").hidden = !structure.length;
$("cut").checked = room.ceiling;
if (data.tracking) listChanges(data.tracking);
new ResizeObserver(resize).observe(canvas);
resize();
reset();
update();
