// Verdicts on the fish of the loaded pictures: shown at once, sent in order, and undoable.
// A tile is {picture, place}; a picture holds the model's fish and a person's verdicts by place.

import { $, postJson, toast } from "/shared/ui.js";

export function fishOf({ picture, place }) {
  const [found, verdict] = [picture.fish[place], picture.verdicts[place]];
  const isRejected = Object.values(picture.verdicts).some(({ decision }) => decision === "reject");
  return (found || verdict) && {
    box: verdict?.box ?? found?.box ?? [0, 0, ...picture.size],
    class_name: verdict?.class_name ?? found?.class_name ?? "fish",
    score: found?.score,
    decision: isRejected ? "reject" : verdict?.decision ?? "undecided",
  };
}

export const placesOf = (picture) =>
  [...new Set([...picture.fish.keys(), ...Object.keys(picture.verdicts).map(Number)])];

export class Verdicts {
  /** The pictures that are shown or can be undone, by id. */
  pictures = new Map();
  counts = {};
  #steps = [];
  #sending = Promise.resolve();
  #unsent = 0;
  #failures = 0;

  constructor(reload) {
    this.reload = reload;
    addEventListener("beforeunload", (event) => {
      if (this.#unsent) event.preventDefault();
    });
  }

  get canUndo() {
    return this.#steps.length > 0;
  }

  settled() {
    return this.#sending;
  }

  /** `fields` are laid over each fish's verdict; null clears it. `context` comes back on undo. */
  give(tiles, fields, context) {
    const changes = new Map();
    const change = (picture, place, verdict) =>
      changes.set(`${picture.id} ${place}`, { picture, place, verdict, was: picture.verdicts[place] ?? null });
    // Any other verdict on a rejected picture brings it back.
    for (const { picture } of fields?.decision === "reject" ? [] : tiles) {
      for (const [place, verdict] of Object.entries(picture.verdicts)) {
        if (verdict.decision === "reject") change(picture, Number(place), verdict.box ? { ...verdict, decision: "accept" } : null);
      }
    }
    for (const { picture, place } of tiles) {
      change(picture, place, fields && { ...picture.verdicts[place], picture: picture.id, fish: place, ...fields });
    }
    this.#steps.push({ changes: [...changes.values()], context });
    this.#apply([...changes.values()]);
  }

  undo() {
    const { changes, context } = this.#steps.pop();
    this.#apply(changes.map(({ picture, place, verdict, was }) =>
      ({ picture: this.pictures.get(picture.id) ?? picture, place, verdict: was, was: verdict })));
    return context;
  }

  #apply(changes) {
    const pictures = new Set(changes.map(({ picture }) => picture));
    this.#count(pictures, -1);
    for (const { picture, place, verdict } of changes) {
      if (verdict) picture.verdicts[place] = verdict;
      else delete picture.verdicts[place];
    }
    this.#count(pictures, 1);
    const body = changes.map(({ picture, place, verdict, was }) =>
      ({ was, verdict: verdict ?? { picture: picture.id, fish: place, decision: "undecided" } }));
    const failures = this.#failures;
    this.#unsent++;
    report("Saving", "");
    this.#sending = this.#sending.then(async () => {
      try {
        // What was decided on top of a failed change goes with it.
        if (failures !== this.#failures) return;
        await postJson("/api/verdicts", body);
        if (this.#unsent === 1) report("Saved", "good");
      } catch (error) {
        this.#failures++;
        this.#steps = [];
        report("Not saved", "bad");
        toast(`Not saved: ${error.message}`, "bad");
        setTimeout(this.reload);
      } finally {
        this.#unsent--;
      }
    });
  }

  #count(pictures, step) {
    for (const picture of pictures) {
      for (const place of placesOf(picture)) {
        const { decision } = fishOf({ picture, place });
        this.counts[decision] = (this.counts[decision] ?? 0) + step;
      }
    }
  }
}

export function report(text, tone) {
  Object.assign($("#saved"), { textContent: text, className: `badge ${tone}`, hidden: false });
}
