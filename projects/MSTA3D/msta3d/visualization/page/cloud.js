// The points, and what they tell of the room.
import { $, data, upright } from "./data.js";

const { Vector3, Box3, MathUtils } = THREE;
export const SAMPLE = 50000;

/** Decode five words a point and shuffle the points, so that any start is an even sample. */
function readPoints() {
  const text = atob($("points").textContent);
  $("points").remove();
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const words = new Uint32Array(bytes.buffer);
  const count = words.length / 5;
  const [xyz, tags] = [new Uint32Array(3 * count), new Uint32Array(2 * count)];
  const written = new Uint32Array(count).map((_, i) => i); // Each one's place before the shuffle.
  for (let i = count - 1; i >= 0; i--) {
    const pick = Math.floor(MathUtils.seededRandom() * (i + 1));
    [written[i], written[pick]] = [written[pick], written[i]];
    for (let k = 0; k < 3; k++) xyz[3 * i + k] = words[5 * written[i] + k];
    for (let k = 0; k < 2; k++) tags[2 * i + k] = words[5 * written[i] + 3 + k];
  }
  return { count, xyz: new Float32Array(xyz.buffer), tags, written };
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

export const cloud = readPoints();
export const room = survey(cloud);
export const ownerOf = (point) => cloud.tags[2 * point + 1] & 0xffffff;
