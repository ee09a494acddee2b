// One story's record, as far as it has been fetched, and its steps in the order of the list.

import { ask, Refusal } from "../daemon.js";

// A picture is saved a moment after its call, so the last few calls are fetched again.
const OVERLAP = 5;
// An action that was cut short is logged after its lease has ended.
const SETTLED_MS = 30_000;

const hasCrashed = (step) => step.findings?.some(({ kind }) => kind === "crash");

export class Record {
  story = null;
  /** Calls, each followed by its parts. Each has a `name`, such as "12" or "12.3". */
  steps = [];
  /** How many earlier calls are not fetched. */
  skipped = 0;
  problem = null;
  isForbidden = false;
  #calls = [];
  #isFetching = false;

  /** `from` is the number of calls to skip. Without it the daemon gives the latest. */
  constructor(handle, from) {
    this.handle = handle;
    this.from = from;
  }

  async update() {
    if (this.#isFetching || Date.now() - this.story?.ended_at > SETTLED_MS) return;
    this.#isFetching = true;
    try {
      await this.#fetch();
      this.problem = null;
    } catch (error) {
      this.isForbidden = error.code === "bad_token";
      this.problem = error instanceof Refusal ? error.message : "The daemon is not answering.";
    }
    this.#isFetching = false;
  }

  async #fetch() {
    for (let isBehind = true; isBehind; ) {
      const from = this.story ? this.skipped + Math.max(this.#calls.length - OVERLAP, 0) : this.from;
      const reply = await ask(`stories/${encodeURIComponent(this.handle)}?from=${from ?? ""}`);
      if (!this.story) this.skipped = reply.from;
      this.story = reply.story;
      this.#calls = this.#calls.slice(0, reply.from - this.skipped).concat(reply.actions);
      const running = reply.running.map((call) => ({ ...call, isRunning: true }));
      this.steps = this.#calls.concat(running).flatMap((call, index) => {
        const name = String(this.skipped + index + 1);
        const part = (each, at) => ({ ...each, name: `${name}.${at + 1}`, isPart: true });
        return [{ ...call, name }, ...(call.parts ?? []).map(part)];
      });
      isBehind = reply.actions.length > OVERLAP && this.skipped + this.#calls.length < this.story.calls;
    }
  }

  /** The index of the step of this name, or else of the one that a reader most wants to see. */
  indexOf(name) {
    const { steps } = this;
    const choices = [
      () => steps.findIndex((step) => step.name === name),
      () => steps.findIndex((step) => hasCrashed(step) && !step.parts?.some(hasCrashed)),
      () => (this.story.ended_at ? steps.findLastIndex((step) => step.failed) : -1),
    ];
    return choices.map((choice) => choice()).find((index) => index >= 0) ?? steps.length - 1;
  }
}
