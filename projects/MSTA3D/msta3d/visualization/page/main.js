// Starts the page.
import "./changes.js";
import "./list.js";
import { cloud } from "./cloud.js";
import { $, canvas, data, format } from "./data.js";
import { renderer, resize } from "./drawing.js";
import { reset } from "./input.js";
import { refresh, setObjects } from "./state.js";

document.title = `${data.title} · MSTA3D`;
$("title").textContent = data.title;
$("summary").textContent = [
  `${format(data.points)} points`,
  data.finite < data.points && `${format(data.points - data.finite)} without a position or hidden`,
  cloud.count < data.finite && `thinned to ${format(cloud.count)} on this page`,
]
  .filter(Boolean)
  .join(", ");
$("blind").hidden = Boolean(renderer);
$("options").open = innerWidth > 640; // On a phone, the settings would leave the list no room.
if (data.editing) {
  $("stage").append($("editor").content);
  $("stage").after($("tools"));
  import("./editor.js");
}
setObjects(data.objects);
new ResizeObserver(resize).observe(canvas);
resize();
reset();
refresh();
