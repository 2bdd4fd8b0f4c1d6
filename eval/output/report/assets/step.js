// One step of one episode: what the player saw, and what it answered.

const MOST_SCORES_SHOWN = 5;

/** Which folds are open. They stay so from step to step. */
const OPEN_FOLDS = new Set(["commands", "request"]);

function fold(name, summary, ...children) {
  const toggle = (event) => (event.target.open ? OPEN_FOLDS.add(name) : OPEN_FOLDS.delete(name));
  return html(
    "details",
    { class: `fold-${name}`, open: OPEN_FOLDS.has(name), toggle },
    html("summary", {}, summary),
    children,
  );
}

const labelled = (label, ...children) => html("div", {}, html("h3", { class: "label" }, label), children);

const LABELS = new Map(Object.entries(INDEX.metrics));

/** The world's own measures of an episode or a step. */
const metricFacts = ({ metrics }) =>
  Object.entries(metrics).map(([name, value]) => [
    LABELS.get(name) ?? name,
    Math.abs(value) >= 10 ? number(value, Number.isInteger(value) ? 0 : 1) : `${+value.toPrecision(3)}`,
  ]);

function frameOf(episode, at) {
  const src = episode.frames.urls[at];
  if (src) return html("img", { class: "frame", src, alt: `The frame of step ${at}`, decoding: "sync" });
  return html(
    "p",
    { class: "well empty" },
    `The frame of step ${at} is not on this page: it was past the size limit (--frames-mb), or could not be drawn again.`,
  );
}

function seenCard(episode, at) {
  const step = episode.steps[at];
  const copy = episode.frames.urls[at] && !episode.frames.exact;
  const command = (text) => html("li", { class: text === step.action && "chosen" }, text);
  const answer = episode.steps[at + 1]?.observation ?? episode.last_observation;
  return html(
    "div",
    { class: "card stack seen" },
    hasFrame(step) && labelled(copy ? "Frame (JPEG copy)" : "Frame", frameOf(episode, at)),
    step.observation != null && labelled("Observation", html("p", { class: "prose" }, step.observation)),
    step.admissible &&
      fold(
        "commands",
        counted(step.admissible.length, "admissible command"),
        html("ul", { class: "commands" }, step.admissible.map(command)),
      ),
    answer != null && labelled("After the action", html("p", { class: "prose muted" }, answer)),
  );
}

function scoreList(step) {
  const line = ([action, logProbability]) => {
    const percent = 100 * Math.exp(logProbability);
    return html(
      "li",
      { class: action === step.action && "chosen" },
      html("span", {}, action),
      html("span", { class: "bar" }, html("i", { style: `width: ${percent}%` })),
      html("span", { class: "num" }, `${number(percent, 1)}%`),
      html("span", { class: "num muted" }, number(logProbability, 2)),
    );
  };
  const lines = Object.entries(step.scores)
    .sort((a, b) => b[1] - a[1])
    .map(line);
  const rest = lines.splice(MOST_SCORES_SHOWN);
  return labelled(
    "Probability and its logarithm",
    html("ol", { class: "odds" }, lines),
    rest.length > 0 && fold("scores", counted(rest.length, "other action"), html("ol", { class: "odds" }, rest)),
  );
}

function answerCard(episode, at) {
  const step = episode.steps[at];
  const fault = episode.faults[at];
  const expert =
    step.expert_action === step.action
      ? "The expert agrees."
      : ["The expert would choose ", html("b", {}, step.expert_action)];
  const total = episode.steps.slice(0, at + 1).reduce((sum, { reward }) => sum + reward, 0);
  return html(
    "div",
    { class: "card stack answer" },
    labelled(
      "Action",
      html(
        "p",
        { class: "action" },
        html("b", {}, step.action ?? "none"),
        fault && fill(badge(fault), { title: "" }, []),
      ),
      step.expert_action != null && html("p", { class: "muted expert" }, expert),
    ),
    step.scores && scoreList(step),
    replyParts(step),
    facts([
      ["reward", amountOf(step.reward)],
      ["return so far", amountOf(total)],
      ...metricFacts(step),
      ["parsed by", step.parsed_by],
      ["finish", step.finish_reason],
      step.calls.length === 1 ? ["purpose", step.calls[0].purpose] : ["calls", step.calls.length || null],
      ...spent(step),
      ["told latency", step.told_latency_tics],
      ["frames dropped", step.dropped_frames || null],
    ]),
  );
}
