// The calls of one step: what was sent to the model, and what came back.

const milliseconds = (seconds) => (seconds ? `${number(1000 * seconds)} ms` : null);

/** What a call or a whole step took. */
const spent = (exchange) => [
  ["prompt tokens", exchange.prompt_tokens],
  ["reply tokens", exchange.completion_tokens],
  ["model time", milliseconds(exchange.model_s)],
  ["from the cache", exchange.from_cache ? "yes" : null],
  ["retries", exchange.retries || null],
];

/** The reasoning, text and tool calls of a call or a step. */
function replyParts({ reasoning, reply, tool_calls }) {
  const text = (label, content, kind) => labelled(label, html("div", { class: `well ${kind}` }, content));
  const whole = reply != null && html("div", { class: "well mono reply" }, reply || html("i", { class: "muted" }, "empty"));
  return [
    reasoning && text("Reasoning", reasoning, "prose reasoning"),
    // A reply often holds its reasoning over again.
    whole && (reasoning && reply.includes(reasoning) ? fold("reply", "Whole reply", whole) : labelled("Reply", whole)),
    tool_calls.length > 0 && text("Tool calls", tool_calls.join("\n"), "mono"),
  ];
}

function requestFold(name, episode, { request, seed, tools }) {
  if (!request) return null;
  const part = (content) => (typeof content === "string" ? content : frameOf(episode, content.step));
  const messages = request.map(({ role, parts, tool_calls }) => [
    (parts.some(Boolean) || !tool_calls) && labelled(role, html("div", { class: "well mono" }, parts.map(part))),
    tool_calls && labelled(`${role}: tool calls`, html("div", { class: "well mono" }, tool_calls.join("\n"))),
  ]);
  const schema = tools && html("div", { class: "well mono" }, JSON.stringify(tools, null, 2));
  const offered = tools && fold("tools", `${counted(tools.length, "tool")} on offer`, schema);
  const summary = `Exact request: ${counted(request.length, "message")}, sampling seed ${seed}`;
  return fold(name, summary, html("div", { class: "stack request" }, offered, messages));
}

/** `deciding` is the place of the call to mark, and `mark` its words. */
function callList(episode, title, calls, deciding, mark, actions = []) {
  const item = (call, at) =>
    html(
      "li",
      { class: at === deciding ? "call stack deciding" : "call stack" },
      html(
        "header",
        {},
        html("small", {}, `Call ${at + 1}`),
        html("b", { class: "purpose" }, call.purpose),
        at === deciding && html("span", { class: "badge" }, mark),
        facts([["action", actions[at]], ["finish", call.finish_reason], ...spent(call)]),
      ),
      requestFold(`request-${at}`, episode, call),
      replyParts(call),
    );
  const groups = [...Map.groupBy(actions.filter(Boolean), (action) => action)].sort((a, b) => b[1].length - a[1].length);
  const tally = groups.length > 0 && html("p", { class: "tally" }, groups.map(([action, all]) => `${all.length} × ${action}`).join(", "));
  return html("div", { class: "card calls" }, labelled(title, tally, html("ol", {}, calls.map(item))));
}

/** The answer card already shows the reply of a lone call that gave the action. */
function callsCard(episode, at, stepAddress) {
  const { calls, deciding, action, call_actions } = episode.steps[at];
  if (calls.length === 1 && deciding === 0 && calls[0].reply === episode.steps[at].reply)
    return calls[0].request && html("div", { class: "card" }, requestFold("request", episode, calls[0]));
  const mark = action == null ? "Held no action" : "Gave the action";
  const actions = call_actions?.map((found, place) => found ?? (calls[place].purpose === "act" ? "no action" : null));
  if (calls.length) return callList(episode, counted(calls.length, "call"), calls, deciding, mark, actions);
  const last = episode.steps.findLastIndex((step, index) => index < at && step.calls.length);
  return (
    last >= 0 &&
    html(
      "p",
      { class: "card muted no-call" },
      "This step made no call. The last was in ",
      html("a", { href: stepAddress(last) }, `step ${last}`),
      ".",
    )
  );
}
