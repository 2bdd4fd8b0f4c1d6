// A game with a clock is played with held keys, and any other with typed commands.
const byId = (id) => document.getElementById(id);
const [frame, log, typing, command, offers, legend, outcome, start] =
  ["frame", "log", "typing", "command", "offers", "keys", "outcome", "start"].map(byId);
const socket = new WebSocket(`ws://${location.host}/play`);

// Each key goes to the first of its buttons that the game has. The other buttons get digits.
const WISHES = {
  KeyW: ["MOVE_FORWARD", "UP"], ArrowUp: ["MOVE_FORWARD", "UP"],
  KeyS: ["MOVE_BACKWARD", "DOWN"], ArrowDown: ["MOVE_BACKWARD", "DOWN"],
  KeyA: ["MOVE_LEFT", "LEFT"], KeyD: ["MOVE_RIGHT", "RIGHT"],
  ArrowLeft: ["TURN_LEFT", "MOVE_LEFT", "LEFT"], ArrowRight: ["TURN_RIGHT", "MOVE_RIGHT", "RIGHT"],
  Space: ["ATTACK", "FIRE", "FLAP"],
};
const SIGNS = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→" };
const held = new Set();
const tapped = new Set();
let keys = {};
let choices = [];
let began = null;
let waiting = false;

const element = (tag, text, className = "") => Object.assign(document.createElement(tag), { textContent: text, className });
const buttonsOf = (label) => (label === "NOOP" ? [] : label.split(" + "));

function bindKeys() {
  const buttons = [...new Set(choices.flatMap(buttonsOf))];
  const wished = Object.entries(WISHES).map(([key, names]) => [key, names.find((name) => buttons.includes(name))]);
  keys = Object.fromEntries(wished.filter(([, button]) => button));
  const others = buttons.filter((button) => !Object.values(keys).includes(button));
  others.slice(0, 10).forEach((button, at) => { keys[`Digit${(at + 1) % 10}`] = button; });
  legend.replaceChildren(...buttons.map((button) => {
    const own = Object.keys(keys).filter((key) => keys[key] === button);
    const shown = element("span", `${own.map((key) => SIGNS[key] ?? key.replace(/^(Key|Digit)/, "")).join(" ")}: ${button}`);
    shown.dataset.button = button;
    return shown;
  }));
}

// The action with the most of the pressed buttons, and no other. A tap between two frames counts.
function pressedAction() {
  const pressed = new Set([...held, ...tapped].map((key) => keys[key]));
  tapped.clear();
  for (const shown of legend.children) shown.classList.toggle("held", pressed.has(shown.dataset.button));
  const fitting = choices.filter((label) => buttonsOf(label).every((button) => pressed.has(button)));
  return fitting.sort((one, other) => buttonsOf(other).length - buttonsOf(one).length)[0] ?? "";
}

function matching() {
  const words = command.value.toLowerCase().split(/\s+/);
  const typed = (choice) => choice.toLowerCase().startsWith(command.value.toLowerCase());
  const found = choices.filter((choice) => words.every((word) => choice.toLowerCase().includes(word)));
  return [...found.filter(typed), ...found.filter((choice) => !typed(choice))];
}

function offer() {
  offers.replaceChildren(...matching().slice(0, 80).map((choice) =>
    Object.assign(element("button", choice), { type: "button", onclick: () => say(choice) })));
}

function write(text, className) {
  log.hidden = false;
  log.append(element("p", text, className));
  log.scrollTop = log.scrollHeight;
}

function say(text) {
  if (waiting || !text.trim()) return;
  waiting = true;
  write(`> ${text}`, "mine");
  command.value = "";
  socket.send(text);
}

function show(view) {
  const timed = view.tic != null;
  if (view.title) byId("title").textContent = view.title;
  if (view.frame) Object.assign(frame, { src: view.frame, hidden: false });
  if (timed) log.replaceChildren();
  if (view.text) write(view.text);
  choices = view.choices ?? [];
  waiting = false;
  outcome.textContent = view.outcome ?? "";
  byId("status").textContent = view.round ? view.round + (timed ? ` · delay ${view.delay} tics` : "") : `Episodes left: ${view.left}`;
  start.hidden = Boolean(view.round) || view.left === 0;
  typing.hidden = !view.round || timed;
  legend.hidden = !timed;
  if (!view.round) {
    start.focus();
  } else if (timed) {
    if (began === null) {
      bindKeys();
      began = performance.now() - view.tic * view.tic_ms;
    }
    // The game keeps its own pace, and does not hurry to make up for a pause.
    const due = (view.tic + view.look_tics) * view.tic_ms;
    began = Math.max(began, performance.now() - due);
    setTimeout(() => socket.send(pressedAction()), view.look_tics && began + due - performance.now());
  } else {
    offer();
    command.focus();
  }
}

socket.onmessage = (message) => show(JSON.parse(message.data));
socket.onclose = () => {
  start.hidden = typing.hidden = true;
  byId("status").textContent = "The command has ended, and its terminal has the results.";
};
start.onclick = () => {
  start.hidden = true;
  began = null;
  log.replaceChildren();
  socket.send(new ArrayBuffer(0));
};
// A hand that is still firing must not begin the next episode.
start.onkeyup = (event) => event.code === "Space" && event.preventDefault();
typing.onsubmit = (event) => { event.preventDefault(); say(command.value); };
command.oninput = offer;
command.onkeydown = (event) => {
  const [first] = matching();
  if (event.key !== "Tab" || event.shiftKey || !command.value || !first || first === command.value) return;
  event.preventDefault();
  command.value = first;
  offer();
};
addEventListener("keydown", (event) => {
  if (legend.hidden || !keys[event.code] || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  held.add(event.code);
  if (!event.repeat) tapped.add(event.code);
});
addEventListener("keyup", (event) => held.delete(event.code));
addEventListener("blur", () => held.clear());
