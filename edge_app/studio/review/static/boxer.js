// The whole picture beside the grid. Dragging moves a corner of the fish's box, or draws a new one.

import { svg, url } from "/shared/ui.js";
import { fishOf, placesOf } from "./verdicts.js";

const REACH_PX = 14;
const LEAST_SIDE_PX = 6;

export const pictureUrl = (picture) => url("/api/picture", { id: picture.id });

const placed = ([x, y, width, height]) => ({ x, y, width, height });

export class Boxer {
  isAdding = false;
  #tile = null;
  #drag = null;
  #image = svg("image");
  #boxes = svg("g");

  constructor(root, onBox) {
    this.root = root;
    root.append(this.#image, this.#boxes);
    root.addEventListener("pointerdown", (event) => {
      if (!this.#tile || event.button) return;
      root.setPointerCapture(event.pointerId);
      const [at, [x, y, w, h]] = [this.#at(event), fishOf(this.#tile).box];
      const corners = this.isAdding ? [] : [[x, y], [x + w, y], [x + w, y + h], [x, y + h]];
      const near = corners.findIndex(([cx, cy]) => Math.hypot(cx - at[0], cy - at[1]) * this.#scale < REACH_PX);
      this.#drag = { anchor: near < 0 ? at : corners[(near + 2) % 4] };
    });
    root.addEventListener("pointermove", (event) => {
      if (!this.#drag) return;
      const [[ax, ay], [x, y]] = [this.#drag.anchor, this.#at(event)];
      this.#drag.box = [Math.min(ax, x), Math.min(ay, y), Math.abs(ax - x), Math.abs(ay - y)];
      this.show(this.#tile);
    });
    for (const type of ["pointerup", "pointercancel"]) {
      root.addEventListener(type, () => {
        const box = this.#drag?.box;
        this.#drag = null;
        if (type === "pointerup" && box && Math.min(box[2], box[3]) * this.#scale >= LEAST_SIDE_PX) onBox(box);
        else this.show(this.#tile);
      });
    }
  }

  get #scale() {
    return this.root.getScreenCTM().a;
  }

  #at(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.root.getScreenCTM().inverse());
    return [x, y].map((value, axis) => Math.round(Math.min(Math.max(value, 0), this.#tile.picture.size[axis])));
  }

  show(tile) {
    this.#tile = tile;
    if (!tile) return;
    const { picture } = tile;
    this.root.setAttribute("viewBox", [0, 0, ...picture.size].join(" "));
    for (const [name, value] of Object.entries({ href: pictureUrl(picture), ...placed([0, 0, ...picture.size]) })) {
      if (this.#image.getAttribute(name) !== String(value)) this.#image.setAttribute(name, value);
    }
    const drawn = this.#drag?.box;
    this.#boxes.replaceChildren(...placesOf(picture).map((place) => {
      const { box, decision } = fishOf({ picture, place });
      const isOther = place !== tile.place || drawn || this.isAdding;
      return svg("rect", { ...placed(box), "data-decision": decision, class: isOther ? "other" : null });
    }), ...(drawn ? [svg("rect", placed(drawn))] : []));
  }
}
