// The episode viewer: one episode, or the same task in two arms or trials.

const TEXT_STEP_MS = 1200;
const ICONS = {
  play: "M4 2.5v11L13 8z",
  pause: "M4 3h3v10H4zm5 0h3v10H9z",
  previous: "M3 3h2v10H3zm10 0v10L6 8z",
  next: "M11 3h2v10h-2zM3 3v10l7-5z",
};
const icon = (name) => svg("svg", { class: "icon", viewBox: "0 0 16 16" }, svg("path", { d: ICONS[name] }));

const outcomeFacts = (episode) => [
  badge(episode.row.outcome),
  facts([
    ["return", episode.return == null ? null : amountOf(episode.return)],
    ["rounds", episode.rounds],
    ["calls", episode.row.calls || null],
    ["tokens", episode.row.tokens == null ? null : number(episode.row.tokens)],
    ["ending", episode.ending],
    ["place in its stream", episode.place == null ? null : episode.place + 1],
    ...metricFacts(episode),
  ]),
];

const memoriesOf = ({ memories, row }) =>
  memories &&
  html(
    "details",
    { class: "card memories" },
    html("summary", {}, `From its memory: ${counted(memories.length, "text")}`, IS_SWEEP && ` (${playName(row)})`),
    memories.map((text) => html("pre", {}, text)),
  );

const playName = (row) => [IS_SWEEP && INDEX.arms[row.arm], HAS_TRIALS && trialName(row.trial)].filter(Boolean).join(", ");

class Viewer {
  constructor(view, episodes) {
    this.episodes = episodes;
    this.places = placesOf(episodes);
    this.last = this.places.length - 1;
    this.parted = episodes[1] && parting(...episodes);
    this.timer = null;
    this.panes = episodes.map(() => html("div", { class: "pane" }));
    this.links = Array.from({ length: this.last + 1 }, (_, at) => this.stepLink(at));
    this.list = html("nav", { class: "card steps", "aria-label": "Steps" }, this.links);
    const stage = html("div", { class: episodes[1] ? "stage pair" : "stage" }, this.list, this.panes);
    refill(view, this.heading(), this.transport(), stage);
    this.stop();
  }

  addressOf(step) {
    return episodeAddress(this.episodes[0].row, { ...beside(this.episodes[1]?.row), step });
  }

  /** The play of another row's task that keeps the present comparison going. */
  rivalOf(row) {
    const plays = this.episodes.map(({ row: { arm, trial } }) => rowOf(arm, { ...row, trial }));
    return plays.findLast((play) => play?.block && play !== row);
  }

  heading() {
    const [episode, other] = this.episodes;
    const { row } = episode;
    const listed = matchingRows(listQuery).filter(({ block }) => block);
    const neighbour = (text, offset) => {
      const next = listed.includes(row) && listed[listed.indexOf(row) + offset];
      const href = next && episodeAddress(next, other ? beside(this.rivalOf(next)) : versus(listQuery));
      return html("a", { class: "button", href, id: `${text}-episode`, "aria-label": `${text} episode` }, text);
    };
    const rivals = ROWS.filter((one) => one.block && one !== row && one.task === row.task && one.repeat === row.repeat);
    const compare = (block) => {
      const rival = rivals.find((one) => one.block === block);
      location.replace(episodeAddress(row, rival ? beside(rival) : { step: this.places[this.at].steps[0] }));
    };
    const rivalMenu = menu(
      "versus",
      "Compare with",
      [["", other ? "Do not compare" : "Compare with…"], ...rivals.map((one) => [one.block, `Beside ${playName(one)}`])],
      other?.row.block,
      compare,
    );
    const where = this.parted && [
      "They part at ",
      html("a", { href: this.addressOf(this.parted.at) }, `step ${this.parted.at}`),
      `: ${this.parted.how}.`,
    ];
    return html(
      "header",
      { class: "title" },
      html(
        "div",
        { class: "crumbs" },
        html("a", { href: address("episodes", listQuery) }, "← Episodes"),
        rivals.length > 0 && rivalMenu,
        neighbour("Previous", -1),
        neighbour("Next", 1),
      ),
      html("h1", {}, taskName(row), " ", html("span", { class: "muted" }, `in ${row.split}`)),
      taskDetails(row),
      other
        ? html("p", { class: "parting" }, where || "They play alike from start to end.")
        : html("div", { class: "facts" }, IS_SWEEP && armName(row.arm), outcomeFacts(episode)),
      this.episodes.map(memoriesOf),
    );
  }

  transport() {
    const button = (label, name, by) =>
      html("button", { type: "button", "aria-label": label, click: () => this.move(this.at + by) }, icon(name));
    this.playButton = html("button", { type: "button", class: "play", click: () => this.toggle() });
    this.counter = html("output");
    this.slider = html("input", {
      type: "range",
      max: this.last,
      "aria-label": "Step",
      input: () => this.move(+this.slider.value, false),
      change: () => this.pause(),
    });
    const keys = html(
      "small",
      { class: "keys" },
      html("kbd", {}, "←"),
      html("kbd", {}, "→"),
      "step\u2003",
      html("kbd", {}, "Space"),
      "play",
    );
    return html(
      "div",
      { class: "transport" },
      button("Previous step", "previous", -1),
      this.playButton,
      button("Next step", "next", 1),
      this.counter,
      this.slider,
      keys,
    );
  }

  stepLink(at) {
    const place = this.places[at];
    const actions = this.episodes.map((episode, side) => {
      const { steps, faults, row } = episode;
      const own = place.steps[side];
      if (own >= stepCount(episode) || own === this.places[at - 1]?.steps[side]) return null;
      const text = steps[own] ? (steps[own].action ?? "no action") : "failed";
      return html("span", { class: faults[own], title: text }, this.episodes[1] && armDot(row.arm), text);
    });
    return html("a", { href: this.addressOf(at), tabindex: -1 }, html("small", {}, place.tic ?? at), actions);
  }

  /** Without a step: where the arms part, or else the first. */
  show(step) {
    const was = this.links[this.at];
    this.at = clamp(Number.isInteger(step) ? step : (this.parted?.at ?? 0), 0, this.last);
    const link = this.links[this.at];
    was?.removeAttribute("aria-current");
    fill(was ?? link, { tabindex: -1 }, []);
    fill(link, { "aria-current": "step", tabindex: 0 }, []);
    if (this.list.contains(document.activeElement)) link.focus({ preventScroll: true });
    this.slider.value = this.at;
    const { tic } = this.places[this.at];
    this.counter.value = tic == null ? `Step ${this.at} / ${this.last}` : `Tic ${tic} / ${this.places.at(-1).tic}`;
    this.panes.forEach((pane, side) => refill(pane, this.paneContent(side, pane.clientWidth)));
    const sticks = getComputedStyle(this.list).position === "sticky";
    this.list.style.maxHeight = sticks ? `${clamp(innerHeight - this.list.getBoundingClientRect().top - 12, 160, innerHeight - 70)}px` : "";
    this.list.scrollTop = clamp(
      this.list.scrollTop,
      link.offsetTop + 2 * link.offsetHeight - this.list.clientHeight,
      link.offsetTop - link.offsetHeight,
    );
  }

  paneContent(side, width) {
    const [episode, place] = [this.episodes[side], this.places[this.at]];
    const at = place.steps[side];
    const step = episode.steps[at];
    const stepAddress = (index) => this.addressOf(this.places.findIndex(({ steps }) => steps[side] === index));
    const timeline = step?.tic_observed != null && timelineCard(episode, at, Math.max(width - 42, 280), stepAddress);
    const { row } = episode;
    const name = html("span", { class: "arm" }, armDot(row.arm), html("span", {}, playName(row)));
    return [
      this.episodes[1] && html("header", {}, name, outcomeFacts(episode)),
      place.tic != null && step && html("p", { class: "muted when" }, `Step ${at}, chosen at tic ${step.tic_observed}`),
      row.restarts > 0 &&
        html(
          "p",
          { class: "notice" },
          `This episode was begun again ${counted(row.restarts, "time")}, since it could not go on from its record. `,
          "Only the last attempt is shown.",
        ),
      episode.error &&
        html(
          "div",
          { class: "notice" },
          html("b", {}, `${INDEX.outcomes[row.outcome].rule.slice(0, -1)}, so this episode has no score.`),
          html("p", { class: "mono" }, episode.error),
        ),
      step
        ? [
            html("div", { class: "halves" }, seenCard(episode, at), answerCard(episode, at)),
            timeline,
            callsCard(episode, at, stepAddress),
          ]
        : at < stepCount(episode)
          ? callList(episode, "Calls of the step that failed", episode.unfinished_calls)
          : html("p", { class: "card empty" }, `It ended after ${counted(episode.steps.length, "step")}.`),
    ];
  }

  /** Browsers limit how often the address may change, so a held key or a drag writes it only at its end. */
  move(step, settled = true) {
    this.stop();
    this.show(step);
    if (settled) this.pause();
  }

  toggle() {
    if (this.timer) return this.pause();
    if (this.at === this.last) this.show(0);
    refill(fill(this.playButton, { "aria-label": "Pause" }, []), icon("pause"), html("span", {}, "Pause"));
    this.schedule();
  }

  /** Doom plays at the game's speed. */
  schedule() {
    if (this.at === this.last) return this.pause();
    const ticAt = (at) => this.places[at].tic ?? this.episodes.find(({ steps }) => steps[at])?.steps[at].tic_observed;
    const tics = ticAt(this.at + 1) - ticAt(this.at);
    const advance = () => {
      this.show(this.at + 1);
      this.schedule();
    };
    this.timer = setTimeout(advance, tics ? (1000 * tics) / INDEX.tics_per_s : TEXT_STEP_MS);
  }

  pause() {
    this.stop();
    history.replaceState(null, "", this.addressOf(this.at));
  }

  stop() {
    clearTimeout(this.timer);
    this.timer = null;
    refill(fill(this.playButton, { "aria-label": "Play" }, []), icon("play"), html("span", {}, "Play"));
  }

  keyDown(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const target = { ArrowLeft: this.at - 1, ArrowRight: this.at + 1, Home: 0, End: this.last }[event.key];
    if (target != null) this.move(target, !event.repeat);
    else if (this.plays(event)) this.toggle();
    else return;
    event.preventDefault();
  }

  keyUp(event) {
    if (this.plays(event)) event.preventDefault(); // Or the button that has the focus would be pressed too.
    if (event.key.startsWith("Arrow") && !this.timer) this.pause();
  }

  plays(event) {
    return event.key === " " && !event.target.matches("select, summary, #theme");
  }
}
