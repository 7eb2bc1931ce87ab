// What the page was written with, and helpers that all parts share.
export const $ = (id) => document.getElementById(id);
export const format = (number) => number.toLocaleString("en");
export const data = JSON.parse($("scene").textContent);
export const canvas = $("view");

// A point's owner is nothing, a kind of structure, or an object. Objects state theirs as `code`.
export const [NOTHING, FIRST_STRUCTURE, FIRST_OBJECT] = [0, 1, 4];

export const up = new THREE.Vector3(...data.up);
export const upright = new THREE.Quaternion().setFromUnitVectors(up, new THREE.Vector3(0, 0, 1));

/** Turn a place among the points, which count from `data.origin`, so that z is up. */
export const stand = (xyz) => new THREE.Vector3(...xyz).applyQuaternion(upright);

/** Make an element. Strings among its children stay text. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
