// The list of pictures, least certain first. Only its head is ever fetched.

import { $, el, getJson, number } from "/shared/ui.js";
import { keepInView } from "./guide.js";

const PAGE = 40;
const POLL_MS = 1500;

export class Queue {
  /** Pictures opened from this list stay at its top, in that order, however the ranking changes. */
  #trail = [];
  #entries = new Map();
  #rows = new Map();
  #ranked = [];
  #limit = PAGE;
  #asked = 0;
  #timer = null;
  #current = null;

  constructor(pictureUrl, open) {
    Object.assign(this, { pictureUrl, open });
    $("#filters").addEventListener("input", () => {
      [this.#trail, this.#limit] = [[], PAGE];
      this.refresh();
    });
    $("#pictures").addEventListener("scroll", ({ target }) => {
      const isNearEnd = target.scrollTop + 2 * target.clientHeight > target.scrollHeight;
      if (isNearEnd && this.#ranked.length >= this.#limit) {
        this.#limit += PAGE;
        this.refresh();
      }
    });
  }

  get names() {
    return [...new Set([...this.#trail, ...this.#ranked])];
  }

  neighbour(step) {
    return this.names[this.names.indexOf(this.#current) + step];
  }

  visit(name) {
    this.#current = name;
    if (!this.#trail.includes(name)) this.#trail.push(name);
    this.#render();
    keepInView($("#pictures"), this.#rows.get(name));
  }

  note(entry) {
    this.#entries.set(entry.name, entry);
  }

  forget(name) {
    this.#trail = this.#trail.filter((other) => other !== name);
    this.#ranked = this.#ranked.filter((other) => other !== name);
    this.#rows.delete(name);
  }

  async refresh() {
    const asked = ++this.#asked;
    this.#limit = Math.max(this.#limit, this.#trail.length + PAGE);
    const query = { show: $("#show").value, text: $("#search").value, limit: this.#limit };
    const list = await getJson("/api/pictures", query).catch(() => null);
    if (!list || asked !== this.#asked) return;
    this.summary = list;
    this.#ranked = list.entries.map((entry) => entry.name);
    list.entries.forEach((entry) => this.note(entry));
    $("#progress").textContent = `${number(list.done)} of ${number(list.total)} pictures done`;
    $("#queue .meter > span").style.width = `${(100 * list.done) / (list.total || 1)}%`;
    const isRanking = list.ranked < list.total;
    $("#ranking").textContent = isRanking ? `Ranking: ${number(list.ranked)} so far` : "Least certain first";
    this.#render();
    clearTimeout(this.#timer);
    if (isRanking) this.#timer = setTimeout(() => this.refresh(), POLL_MS);
  }

  #render() {
    const rows = this.names.map((name) => {
      if (!this.#rows.has(name)) this.#rows.set(name, this.#row(name));
      const row = this.#rows.get(name);
      const [text, tone] = describe(this.#entries.get(name));
      Object.assign($(".state", row), { textContent: text, className: `state ellipsis ${tone}` });
      row.firstChild.setAttribute("aria-pressed", name === this.#current);
      return row;
    });
    const list = $("#pictures");
    if (!rows.length) list.replaceChildren(el("li", { class: "empty small" }, "No pictures"));
    else if (rows.length !== list.children.length || rows.some((row, place) => row !== list.children[place])) {
      list.replaceChildren(...rows);
    }
  }

  #row(name) {
    const thumbnail = el("img", { loading: "lazy", alt: "", src: this.pictureUrl(name, "thumbnail") });
    const onclick = () => {
      // The rows above are fixed too, or this one would jump to the top.
      if (!this.#trail.includes(name)) this.#trail = this.names.slice(0, this.names.indexOf(name) + 1);
      this.open(name);
    };
    return el("li", null, el("button", { title: name, onclick },
      thumbnail, el("span", { class: "ellipsis" }, shortened(name)), el("span", { class: "state" })));
  }
}

/** Frames of one video differ only at the end of their names. */
function shortened(name) {
  const letters = [...name.replace(/\.\w+$/, "")];
  return letters.length > 16 ? `…${letters.slice(-15).join("")}` : letters.join("");
}

function describe({ state, doubt } = {}) {
  if (state === "unsure") return [`Doubt ${number(100 * doubt, 1)}%`, "warn"];
  const known = { done: ["Done", "good"], cut: ["Cut by the frame", ""], empty: ["No fish found", ""], broken: ["Cannot be opened", "bad"] };
  return known[state] ?? ["To do", ""];
}
