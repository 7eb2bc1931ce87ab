// The points go to the GPU once. Every setting is a uniform or a row in a small table of owners.
import { aim, camera } from "./camera.js";
import { cloud, room, SAMPLE } from "./cloud.js";
import { $, canvas, data, up, upright } from "./data.js";

const SHADES = 255; // Superpoint colours. The next value means "no superpoint".
const TABLE_WIDTH = 1024;
const SLOW_FRAME_MS = 40;

// How an owner's points are drawn.
export const [HIDDEN, GREYED, SHOWN, CHOSEN] = [0, 1, 2, 3];

export const uniforms = Object.fromEntries(
  Object.entries({
    table: null,
    up,
    mode: 0,
    alone: false,
    stressed: false,
    cut: 0,
    size: 0,
    pixels: 1,
    picking: false,
  }).map(([name, value]) => [name, { value }]),
);

const ROUND_POINTS = `
  varying vec3 tint;
  void main() {
    if (length(gl_PointCoord - 0.5) > 0.55) discard;
    gl_FragColor = vec4(tint, 1.0);
  }`;

const pointMaterial = new THREE.ShaderMaterial({
  uniforms,
  vertexShader: `
    attribute vec4 look; // Colour, fine shade.
    attribute vec4 owner; // Its code in three bytes, coarse shade.
    uniform sampler2D table;
    uniform vec3 up;
    uniform int mode;
    uniform float cut, size, pixels;
    uniform bool alone, stressed, picking;
    varying vec3 tint;
    vec4 row(int i) { return texelFetch(table, ivec2(i % ${TABLE_WIDTH}, i / ${TABLE_WIDTH}), 0); }
    void main() {
      int code = int(owner.x) + 256 * int(owner.y) + 65536 * int(owner.z);
      vec4 entry = row(${SHADES} + 1 + code);
      int how = int(255.0 * entry.a + 0.5);
      if (how == ${GREYED}) tint = 0.7 * row(${SHADES}).rgb;
      else if (mode == 0) tint = look.rgb / 255.0;
      else tint = mode > 2 ? row(int(mode == 3 ? look.w : owner.w)).rgb : entry.rgb;
      gl_Position = projectionMatrix * modelViewMatrix * vec4(position, 1.0);
      gl_PointSize = clamp(size / gl_Position.w, 1.5 * pixels, 24.0 * pixels);
      bool chosen = how == ${CHOSEN}, faint = alone && !chosen;
      if (stressed) tint = chosen ? mix(tint, entry.rgb, 0.5) : 0.5 * tint;
      if (faint) { // The rest stays as a trace behind what is shown alone.
        tint = vec3(0.3, 0.34, 0.41);
        gl_PointSize = 1.5 * pixels;
        if (gl_Position.z > -gl_Position.w) gl_Position.z = 0.999999 * gl_Position.w;
      }
      if (picking) tint = vec3(ivec3(gl_VertexID + 1) >> ivec3(0, 8, 16) & 255) / 255.0;
      bool hidden = how == ${HIDDEN} || !(alone && chosen) && dot(position, up) > cut;
      if (hidden || faint && (picking || gl_VertexID > ${2 * SAMPLE}))
        gl_Position = vec4(2.0, 2.0, 2.0, 1.0);
    }`,
  fragmentShader: ROUND_POINTS,
});

const geometry = new THREE.BufferGeometry();
export const tags = new THREE.InterleavedBuffer(new Uint8Array(cloud.tags.buffer), 8);
geometry.setAttribute("position", new THREE.BufferAttribute(cloud.xyz, 3));
geometry.setAttribute("look", new THREE.InterleavedBufferAttribute(tags, 4, 0));
geometry.setAttribute("owner", new THREE.InterleavedBufferAttribute(tags, 4, 4));
export const points = new THREE.Points(geometry, pointMaterial);

// Without a depth test, since the points of a flat object would cover its box.
export const lines = new THREE.LineSegments(
  undefined,
  new THREE.LineBasicMaterial({ vertexColors: true, depthTest: false }),
);
lines.renderOrder = 1;
// Points of an earlier scan.
export const ghost = new THREE.Points(
  undefined,
  new THREE.ShaderMaterial({
    uniforms,
    vertexShader: `
      attribute vec3 color;
      uniform float pixels;
      varying vec3 tint;
      void main() {
        tint = color;
        gl_Position = projectionMatrix * modelViewMatrix * vec4(position, 1.0);
        gl_PointSize = 4.0 * pixels;
      }`,
    fragmentShader: ROUND_POINTS,
  }),
);
const marks = new THREE.Group().add(lines, ghost);
points.frustumCulled = lines.frustumCulled = ghost.frustumCulled = false;
const scene = new THREE.Scene().add(points, marks);
scene.quaternion.copy(upright);

/** Give `lines` or `ghost` their vertices, each as a place and a colour. */
export function setVertices(mark, vertices) {
  const [places, colours] = [0, 1].map((k) => vertices.flatMap((vertex) => vertex[k]));
  mark.geometry.dispose();
  mark.geometry = new THREE.BufferGeometry()
    .setAttribute("position", new THREE.Float32BufferAttribute(places, 3))
    .setAttribute("color", new THREE.Uint8BufferAttribute(colours, 3, true));
  mark.visible = vertices.length > 0;
}

/** Set how the owners are drawn: by its code, each one's red, green, blue and `SHOWN` or such. */
export function setLooks(looks) {
  const rows = [...data.palette, data.grey, ...looks];
  const height = Math.ceil(rows.length / TABLE_WIDTH);
  const bytes = new Uint8Array(4 * TABLE_WIDTH * height);
  for (const [index, row] of rows.entries()) bytes.set(row ?? [], 4 * index);
  uniforms.table.value?.dispose();
  uniforms.table.value = new THREE.DataTexture(bytes, TABLE_WIDTH, height);
  uniforms.table.value.needsUpdate = true;
}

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

export const renderer =
  canvas.getContext("webgl2", { antialias: false }) &&
  new THREE.WebGLRenderer({ canvas, alpha: true });

/** Draw `count` points into the off-screen target. */
function drawPoints(count) {
  aim();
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
  canvas.dispatchEvent(new Event("drawn"));
}

export function redraw() {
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

export function resize() {
  const [width, height] = [canvas.clientWidth || 1, canvas.clientHeight || 1];
  uniforms.pixels.value = Math.min(devicePixelRatio, 2);
  renderer?.setDrawingBufferSize(width, height, uniforms.pixels.value);
  target.setSize(canvas.width, canvas.height);
  camera.aspect = width / height;
  redraw();
}

/** Return a function that gives the point in front at a place on the canvas, or -1. */
export function pointsInFront() {
  const [{ width, height }, scale] = [canvas, uniforms.pixels.value];
  const found = new Uint32Array(width * height);
  [uniforms.picking.value, marks.visible] = [true, false];
  drawPoints(cloud.count);
  renderer.readRenderTargetPixels(target, 0, 0, width, height, new Uint8Array(found.buffer));
  [uniforms.picking.value, marks.visible] = [false, true];
  return (x, y) => {
    const [column, row] = [Math.floor(x * scale), height - 1 - Math.floor(y * scale)];
    return column < 0 || column >= width ? -1 : (found[row * width + column] & 0xffffff) - 1;
  };
}

/** Return the points that show within a few pixels of a place on the canvas, the nearest first. */
export function pointsAt(x, y) {
  const [front, steps] = [pointsInFront(), [-4, -3, -2, -1, 0, 1, 2, 3, 4]];
  return steps
    .flatMap((dx) => steps.map((dy) => [dx, dy]))
    .sort((a, b) => Math.hypot(...a) - Math.hypot(...b))
    .map(([dx, dy]) => front(x + dx, y + dy))
    .filter((point) => point >= 0);
}
