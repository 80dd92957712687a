// Which point comes next, shown on an example fish, and the lists of fish and points.

import { $, colour, el } from "/shared/ui.js";
import { boxAround, isConfirmed, stateOf } from "./fish.js";
import { paintPoint } from "./stage.js";

const WORDS = { model: "model", person: "", missing: "missing", open: "" };

export class Guide {
  /** {points, image, size}; without an image the points alone show the shape. */
  example = null;

  constructor(scheme, on) {
    Object.assign(this, { scheme, on });
    this.names = scheme.points.map((name) => name.replaceAll("_", " "));
  }

  render(allFish, fish, current) {
    const [step, title] =
      !fish ? ["No fish", "Nothing to place"]
      : current === null ? ["Every point is set", isConfirmed(fish) ? "Confirmed" : "Confirm the fish"]
      : [`Point ${current + 1} of ${this.names.length}`, this.names[current]];
    $("#step").textContent = step;
    $("#point").textContent = title;
    const choice = (isPressed, onclick, ...children) =>
      el("button", { "aria-pressed": String(isPressed), onclick, tabindex: -1 }, children);
    const isWorthListing = allFish.length > 1 || allFish.some((one) => one.class_name !== "fish");
    $("#fish").replaceChildren(...(isWorthListing ? allFish : []).map((one, place) =>
      choice(one === fish, () => this.on.fish(one),
        el("span", { class: `dot ${isConfirmed(one) ? "person" : "model"}` }),
        el("span", { class: "ellipsis" }, `${one.class_name} ${place + 1}`))));
    $("#points").replaceChildren(...this.names.map((name, index) => {
      const state = fish ? stateOf(fish, index) : "open";
      return el("li", { "data-state": state }, choice(index === current, () => this.on.point(index),
        el("span", { class: "number muted" }, `${index + 1}`), el("span", { class: `dot ${state}` }),
        el("span", { class: "ellipsis" }, name), el("span", { class: "muted" }, WORDS[state])));
    }));
    keepInView($("#points"), $("#points").children[current]);
    this.#paint(fish, current);
  }

  #paint(fish, current) {
    const canvas = $("#example");
    const { points, image, size } = this.example ?? {};
    canvas.hidden = !points;
    if (!points) return;
    const [x, y, w, h] = boxAround(points);
    const scale = Math.min(0.8 * canvas.width / (w || 1), 0.7 * canvas.height / (h || 1));
    const flip = fish && this.#heading(fish.points) * this.#heading(points) < 0 ? -1 : 1;
    const place = ([px, py]) =>
      [(canvas.width / 2 + flip * scale * (px - x - w / 2)) / 2, (canvas.height / 2 + scale * (py - y - h / 2)) / 2];
    const pen = canvas.getContext("2d");
    pen.reset();
    pen.setTransform(flip * scale, 0, 0, scale, ...place([0, 0]).map((value) => 2 * value));
    if (image) pen.drawImage(image, 0, 0, ...size);
    pen.setTransform(2, 0, 0, 2, 0, 0);
    for (const point of points.filter(Boolean)) paintPoint(pen, place(point), 1, "#fff", true);
    if (!points[current]) return;
    paintPoint(pen, place(points[current]), 3, colour("--mark-point"), true);
    paintPoint(pen, place(points[current]), 10, colour("--mark-point"));
  }

  /** Its sign tells which way the fish faces; 0 while an end is not placed. */
  #heading(points) {
    const [head, tail] = (this.scheme.measures[0] ?? []).map((index) => points[index]);
    return head && tail ? head[0] - tail[0] : 0;
  }
}

/** Scrolls the list alone; scrollIntoView would move the page on a phone. */
export function keepInView(list, row) {
  if (!row) return;
  const [outer, inner] = [list, row].map((node) => node.getBoundingClientRect());
  list.scrollTop += Math.min(inner.top - outer.top, 0) + Math.max(inner.bottom - outer.bottom, 0);
}
