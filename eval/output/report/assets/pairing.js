// Two plays of one task, side by side.

/** The step in which an episode failed can be shown too, if it had made calls. */
const stepCount = ({ steps, unfinished_calls }) => steps.length + (unfinished_calls.length > 0);

/** The first step at which two plays differ, and how. `null` if they never do. */
function parting(one, other) {
  for (let at = 0; at < Math.max(one.steps.length, other.steps.length); at++) {
    const [a, b] = [one.steps[at], other.steps[at]];
    if (!a || !b) return { at, how: "one of them has ended" };
    const framesDiffer = a.frame_sha256 && b.frame_sha256 && a.frame_sha256 !== b.frame_sha256;
    if (framesDiffer || a.observation !== b.observation) return { at, how: "they see different things" };
    if (a.action !== b.action) return { at, how: "they choose different actions" };
    if (a.tic_applied !== b.tic_applied) return { at, how: "the same action takes effect at different tics" };
  }
  return null;
}

/**
 * The places that the viewer steps through, each with the step of every episode that stands there. Where the plays saw
 * frames at different tics there is a place for each such `tic`, so that both sides show the same game time.
 */
function placesOf(episodes) {
  const [one, other] = episodes.map(({ steps }) => steps.map((step) => step.tic_observed));
  if (!other?.some((tic, at) => at < one.length && tic !== one[at])) {
    const length = Math.max(1, ...episodes.map(stepCount));
    return Array.from({ length }, (_, at) => ({ steps: episodes.map(() => at) }));
  }
  const starts = [one, other].map((tics, side) =>
    stepCount(episodes[side]) > tics.length ? [...tics, tics.at(-1) + 1] : tics,
  );
  const begun = [0, 0];
  return [...new Set(starts.flat())]
    .sort((a, b) => a - b)
    .map((tic) => ({
      tic,
      steps: starts.map((own, side) => {
        if (own[begun[side]] === tic) return begun[side]++;
        const ended = begun[side] === own.length && tic >= (episodes[side].tics ?? 0);
        return ended ? own.length : begun[side] - 1;
      }),
    }));
}
