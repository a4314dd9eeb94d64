// A visit lasts while one page is shown. Its end stops that page's reads, timers and charts.

let controller = new AbortController();

export const visit = () => controller.signal;

export function beginVisit() {
  controller.abort();
  controller = new AbortController();
}

/** Builds the page anew. `quietly` is for a change that nobody here asked for: the focus and the scrolling stay. */
export function showAgain(options) {
  dispatchEvent(new CustomEvent("showagain", { detail: { quietly: options?.quietly === true } }));
}

export function go(path) {
  // Not by `location.hash`, whose event comes later, so that a second click could still reach the old page.
  if (location.hash !== `#${path}`) history.pushState(null, "", `#${path}`);
  showAgain();
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

/**
 * Runs `step` now and after each pause, until it returns false. `report` gets each failure, and null on success.
 * The function that is returned cuts the next pause short. Steps never overlap, so no old answer overtakes a new one.
 */
export function every(seconds, step, report) {
  const signal = visit();
  let wake;

  async function loop() {
    for (let first = true; !signal.aborted; first = false) {
      const woken = new Promise((resolve) => (wake = resolve));
      try {
        if (first || !document.hidden) {
          const result = await step();
          if (signal.aborted) return;
          report(null);
          if (result === false) return;
        }
      } catch (error) {
        if (!signal.aborted && !isAbandoned(error)) report(error);
      }
      await Promise.race([pause(seconds), woken]);
    }
  }

  loop();
  document.addEventListener("visibilitychange", () => wake(), { signal });
  return () => wake();
}

/** Whether a read failed only because nobody wants its answer any more. */
export const isAbandoned = (error) => error.name === "AbortError";

/** Wraps a read, so that a call which a later one has overtaken is abandoned. */
export function newestOnly(read) {
  let calls = 0;
  return (...values) => {
    const call = ++calls;
    return read(...values).finally(() => {
      if (call !== calls) throw new DOMException("Overtaken", "AbortError");
    });
  };
}
