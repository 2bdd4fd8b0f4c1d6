// Doom's tics around one step: when each action was chosen, when it took effect, and which buttons were held.

const TIC_PX = 13;
const LANE_PX = 15;
const NAMES_PX = 104;

function timelineCard(episode, at, width, stepAddress) {
  const { steps } = episode;
  const now = steps[at];
  const end = episode.tics ?? steps.at(-1).tic_applied;
  const last = Math.max(end, steps.at(-1).tic_applied);
  const span = Math.min(
    Math.max(Math.floor((width - NAMES_PX) / TIC_PX), 2 * (now.tic_applied - now.tic_observed) + 8),
    last + 2,
  );
  const first = clamp(Math.round((now.tic_observed + now.tic_applied - span) / 2), -1, last + 1 - span);
  const x = (tic) => NAMES_PX + ((tic - first) * (width - NAMES_PX)) / span;

  const pressed = (step) => {
    const action = step.ignored ? step.kept_action : step.action;
    return action && action !== "NOOP" ? action.split(" + ") : [];
  };
  const buttons = [...new Set(steps.flatMap(pressed))].sort();
  const [chosenY, dueY, lanesY] = [26, 58, 70];
  const height = lanesY + buttons.length * LANE_PX;

  const mark = (step, index) => {
    const until = Math.min(steps[index + 1]?.tic_applied ?? end, end);
    if (Math.max(until, step.tic_applied) < first || step.tic_observed > first + span) return null;
    const [from, due] = [x(step.tic_observed), x(step.tic_applied)];
    const held = (button) =>
      svg("rect", {
        class: "held",
        x: due,
        y: lanesY + buttons.indexOf(button) * LANE_PX,
        width: Math.max(x(until) - due - 1, 1),
        height: LANE_PX - 4,
        rx: 2,
      });
    return svg(
      "a",
      { href: stepAddress(index), class: index === at && "now", tabindex: -1 },
      svg("title", {}, `Step ${index}: ${step.action ?? "no action"}`),
      svg("rect", { class: "hit", x: from - 10, y: chosenY - 10, width: 20, height: 20, rx: 10 }),
      svg("line", { class: "delay", x1: from, y1: chosenY, x2: due, y2: dueY }),
      svg("circle", { cx: from, cy: chosenY, r: 3.5 }),
      steps[index + 1]?.tic_applied !== step.tic_applied &&
        svg("path", { class: "due", d: `M${due - 4} ${dueY}h8l-4 7z` }),
      until > step.tic_applied && pressed(step).map(held),
    );
  };
  const every = 4 * Math.ceil(span / ((width - NAMES_PX) / 10));
  const ticks = [];
  for (let tic = Math.ceil((first + 1) / every) * every; tic < first + span; tic += every) {
    ticks.push(svg("line", { class: "tick", x1: x(tic), x2: x(tic), y1: 16, y2: height }));
    ticks.push(svg("text", { x: x(tic), y: 10, "text-anchor": "middle" }, tic));
  }
  const names = [
    ["Tic", 10],
    ["Chosen", chosenY + 4],
    ["Takes effect", dueY + 5],
    ...buttons.map((name, lane) => [name, lanesY + lane * LANE_PX + 9]),
  ];

  const delay = now.tic_applied - now.tic_observed;
  const later = delay
    ? `${counted(delay, "tic")} (${number((1000 * delay) / INDEX.tics_per_s)}\u00a0ms) later`
    : "at once";
  const holder = steps.findLastIndex((step) => step.tic_applied === now.tic_applied);
  let effect = `took effect at tic ${now.tic_applied}, ${later}`;
  if (now.tic_applied >= end && episode.tics != null)
    effect = `was due at tic ${now.tic_applied}, but the episode ended at tic ${end}`;
  else if (now.ignored) effect = `was ignored by --sticky, so ${now.kept_action ?? "NOOP"} stayed`;
  else if (holder !== at)
    effect = `was replaced before it was held: the action of step ${holder} was due at tic ${now.tic_applied} too`;
  return html(
    "div",
    { class: "card stack timeline" },
    labelled("Timeline", html("p", {}, `This action was chosen at tic ${now.tic_observed} and ${effect}.`)),
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, "aria-hidden": true },
      names.map(([name, y]) => svg("text", { y }, name)),
      // An inner <svg> clips what lies outside the window.
      svg(
        "svg",
        { x: NAMES_PX, width: width - NAMES_PX, height, viewBox: `${NAMES_PX} 0 ${width - NAMES_PX} ${height}` },
        ticks,
        steps.map(mark),
      ),
    ),
  );
}
