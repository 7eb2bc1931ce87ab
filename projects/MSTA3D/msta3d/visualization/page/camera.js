// Where the scene is seen from. Places are upright, in the file's unit.
import { room } from "./cloud.js";
import { canvas } from "./data.js";

const { Vector3, Box3, MathUtils } = THREE;
const FIELD_OF_VIEW = 40;
const SLOPE = Math.tan(MathUtils.degToRad(FIELD_OF_VIEW / 2));

export const camera = new THREE.PerspectiveCamera(FIELD_OF_VIEW);
camera.up.set(0, 0, 1);
export const view = { centre: new Vector3(), distance: 1, azimuth: 0, elevation: 0 };

/** Bring the camera in line with `view`. */
export function aim() {
  const { centre, distance, azimuth, elevation } = view;
  const [flat, high] = [Math.cos(elevation), Math.sin(elevation)];
  camera.position
    .set(-flat * Math.sin(azimuth), -flat * Math.cos(azimuth), high)
    .multiplyScalar(distance)
    .add(centre);
  camera.lookAt(centre);
  Object.assign(camera, { near: distance / 50, far: 100 * (distance + room.span) });
  camera.updateProjectionMatrix();
  camera.updateMatrixWorld();
}

export const cornersOf = ({ min, max }) =>
  [min.x, max.x].flatMap((x) =>
    [min.y, max.y].flatMap((y) => [min.z, max.z].map((z) => new Vector3(x, y, z))),
  );

/** Come so close that some places just fill a part of the view, with so much around their middle. */
export function fit(places, part, around = 0) {
  new Box3().setFromPoints(places).getCenter(view.centre);
  aim();
  const turn = camera.quaternion.clone().invert();
  const needed = places.map((place) => {
    const { x, y, z } = place.clone().sub(view.centre).applyQuaternion(turn);
    return z + Math.max(Math.abs(x) / camera.aspect, Math.abs(y)) / (part * SLOPE);
  });
  view.distance = needed.reduce((a, b) => Math.max(a, b), around / SLOPE) || room.span;
}

/** Turn about the centre or shift it, by a drag of so many pixels. */
export function drag(dx, dy, shift) {
  if (shift) {
    const scale = (2 * view.distance * SLOPE) / canvas.clientHeight;
    view.centre.add(new Vector3(-dx * scale, dy * scale, 0).applyQuaternion(camera.quaternion));
  } else {
    view.azimuth += dx / 150;
    view.elevation = MathUtils.clamp(view.elevation + dy / 150, -1.57, 1.57);
  }
  aim();
}

export function zoom(factor) {
  view.distance = MathUtils.clamp(view.distance * factor, room.span / 1000, room.span * 100);
}
